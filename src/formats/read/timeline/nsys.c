/* What `nsys export --type=sqlite` writes. A table that would be empty is left out. */
#include "base/array.h"
#include "formats/read/timeline/database.h"

/* A global id has 24 bits of thread, and above them 24 of process. */
#define PID_OF(id) id " >> 24 & 0xFFFFFF"
#define THREAD PID_OF("globalTid") ", globalTid & 0xFFFFFF"
#define WORK "SELECT start, end, " PID_OF("globalPid") ", deviceId, streamId, correlationId, "
#define FROM(table, columns) #table, columns " FROM " #table

static const struct database_query QUERIES[] = {
    {ROWS_OF_KERNELS, FROM(CUPTI_ACTIVITY_KIND_KERNEL,
                           WORK "(SELECT value FROM StringIds WHERE id = demangledName)")},
    {ROWS_OF_KERNELS, FROM(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, WORK "'CUDA graph ' || graphId")},
    {ROWS_OF_REMARKS, NULL,
     "SELECT 'has CUDA graphs, each of which counts as one kernel; nsys profile "
     "--cuda-graph-trace=node tells their kernels apart' "
     "FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE LIMIT 1"},
    {ROWS_OF_COPIES,
     FROM(CUPTI_ACTIVITY_KIND_MEMCPY,
          WORK "'Memcpy' || CASE WHEN copyKind IN (1, 3, 11) THEN ' HtoD' "
               "WHEN copyKind IN (2, 4, 12) THEN ' DtoH' WHEN copyKind IN (5, 6, 7, 8, 13) "
               "THEN ' DtoD' WHEN copyKind = 10 THEN ' PtoP' ELSE '' END")},
    {ROWS_OF_COPIES, FROM(CUPTI_ACTIVITY_KIND_MEMSET, WORK "'Memset'")},
    {ROWS_OF_LAUNCHES,
     FROM(CUPTI_ACTIVITY_KIND_RUNTIME, "SELECT start, " THREAD ", correlationId")},
    /* Ranges of push and pop, and those of start and end that stay on one thread. */
    {ROWS_OF_RANGES, "NVTX_EVENTS",
     "SELECT start, end, " THREAD
     ", coalesce(text, (SELECT value FROM StringIds WHERE id = textId)) "
     "FROM NVTX_EVENTS WHERE eventType IN (59, 60) "
     "AND coalesce(endGlobalTid, globalTid) = globalTid"},
    {ROWS_OF_GPUS, NULL,
     "SELECT pid, cudaId, lower(busLocation) FROM TARGET_INFO_CUDA_DEVICE "
     "JOIN TARGET_INFO_GPU ON id = gpuId WHERE busLocation != ''"},
    {ROWS_OF_HOSTS, NULL, "SELECT value FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'Hostname'"},
    {ROWS_OF_BASES, NULL, "SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME"},
    {ROWS_OF_BASES, NULL,
     "SELECT -value FROM META_DATA_EXPORT WHERE name = 'EXPORT_PARAM_TIME_SHIFT'"},
};

const struct database_schema NSYS_SCHEMA = {
    .sign = "StringIds",
    .without_kernels = "has no kernels; run nsys profile with --trace=cuda,nvtx",
    .queries = QUERIES,
    .query_count = COUNT_OF(QUERIES)};
