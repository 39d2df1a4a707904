/* rocprofv3's database. Its views are read, as they change less between versions than its tables.
 */
#include "base/array.h"
#include "formats/read/timeline/database.h"
#include "formats/read/timeline/markers.h"

/* What other formats call the correlation is `stack_id`. */
static const struct database_query QUERIES[] = {
    {ROWS_OF_KERNELS, "rocpd_kernel_dispatch",
     "SELECT start, end, pid, agent_type_index, stream_id, stack_id, name FROM kernels"},
    {ROWS_OF_COPIES, "memory_copies",
     "SELECT start, end, pid, CASE dst_agent_type WHEN 'GPU' THEN dst_agent_type_index "
     "ELSE src_agent_type_index END, stream_id, stack_id, "
     "'Memcpy ' || CASE 'CPU' WHEN src_agent_type THEN 'HtoD' WHEN dst_agent_type THEN 'DtoH' "
     "ELSE 'DtoD' END FROM memory_copies WHERE 'GPU' IN (src_agent_type, dst_agent_type)"},
    /* Where HIP's calls were not traced, a kernel has the correlation of the range around it. */
    {ROWS_OF_LAUNCHES, "regions", "SELECT start, pid, tid, stack_id FROM regions"},
    {ROWS_OF_RANGES, "regions",
     "SELECT start, end, pid, tid, coalesce(json_extract(extdata, '$.message'), name) AS text "
     "FROM regions WHERE category LIKE 'MARKER_CORE%' AND text NOT LIKE 'roctx%'"},
    {ROWS_OF_AGENTS, NULL,
     "SELECT P.pid, type_index, json_extract(A.extdata, '$.domain'), "
     "json_extract(A.extdata, '$.location_id') AS location FROM rocpd_info_agent A "
     "JOIN rocpd_info_process P ON P.guid = A.guid WHERE type = 'GPU' AND location"},
    {ROWS_OF_HOSTS, NULL, "SELECT hostname FROM rocpd_info_node"},
};

const struct database_schema ROCPD_SCHEMA = {.sign = "rocpd_info_agent",
                                             .uses_boot_clock = true,
                                             .without_kernels = ROCM_NO_KERNELS,
                                             .queries = QUERIES,
                                             .query_count = COUNT_OF(QUERIES)};
