#include "sources/nvidia/parts.h"

#include <math.h>

static const int64_t TRAFFIC_PERIOD_NS = 5 * NS_PER_S;
static const char *const DIRECTIONS[] = {
    [NV_PCIE_UTIL_TX_BYTES] = "tx", [NV_PCIE_UTIL_RX_BYTES] = "rx"};

struct traffic {
    struct nv_caller caller;
    double bytes_per_s[2];
};

static double transfers_per_s(unsigned generation)
{
    static const double speeds[] = {NAN, 2.5e9, 5e9, 8e9, 16e9, 32e9, 64e9, 128e9};
    return generation < COUNT_OF(speeds) ? speeds[generation] : NAN;
}

/* False where there is no such link. One whose call fails otherwise is asked again in its turn. */
static bool check_nvlink(struct nv_links *links, struct nv_caller *caller, unsigned link)
{
    int is_up = 0;
    if (!NV_ASK_FOR(caller, nvmlDeviceGetNvLinkState, link, &is_up))
        return caller->result != NV_NOT_SUPPORTED && caller->result != NV_INVALID_ARGUMENT &&
               caller->result != NV_FUNCTION_NOT_FOUND;
    links->nvlinks_known |= UINT64_C(1) << link;
    links->nvlinks_up = (links->nvlinks_up & ~(UINT64_C(1) << link)) | (uint64_t)(is_up == 1)
                                                                           << link;
    return true;
}

void nv_links_start(struct nv_links *links, struct nv_caller *caller)
{
    unsigned value = 0;
    *links = (struct nv_links){.traffic_bytes_per_s = {NAN, NAN}};
    links->highest_transfers_per_s =
        NV_ASK(caller, nvmlDeviceGetMaxPcieLinkGeneration, &value) ? transfers_per_s(value) : NAN;
    links->most_lanes =
        NV_ASK(caller, nvmlDeviceGetMaxPcieLinkWidth, &value) ? nv_number_32(value) : NAN;
    while (links->nvlink_count < NV_NVLINK_LIMIT &&
           check_nvlink(links, caller, links->nvlink_count))
        links->nvlink_count++;
}

static void ask_traffic(void *state)
{
    struct traffic *traffic = state;
    for (int direction = 0; direction < 2; direction++) {
        unsigned kib_per_s = 0;
        bool is_known =
            NV_ASK_FOR(&traffic->caller, nvmlDeviceGetPcieThroughput, direction, &kib_per_s);
        traffic->bytes_per_s[direction] = is_known ? nv_number_32(kib_per_s) * 1024 : NAN;
    }
}

static void read_traffic(struct nv_links *links, const struct nv_caller *caller,
                         struct reading *reading)
{
    struct nv_job *job = &links->traffic_job;
    const struct traffic *traffic = job->state;
    bool has_answer = job->worker && worker_is_idle(job->worker);
    bool is_old = reading->time_ns - links->traffic_asked_ns >= TRAFFIC_PERIOD_NS;
    for (int direction = 0; direction < 2; direction++) {
        double *bytes_per_s = &links->traffic_bytes_per_s[direction];
        if (has_answer)
            *bytes_per_s = traffic->bytes_per_s[direction];
        else if (is_old)
            *bytes_per_s = NAN;
        values_set(&reading->values, METRIC_PCIE_TRAFFIC, DIRECTIONS[direction], *bytes_per_s);
    }
    bool is_first = !job->worker && nv_job_create(job, ask_traffic, caller, sizeof *traffic);
    if (is_first || (has_answer && is_old)) {
        links->traffic_asked_ns = reading->time_ns;
        worker_start(job->worker);
    }
}

void nv_links_read(struct nv_links *links, struct nv_caller *caller, bool needs_traffic,
                   struct reading *reading)
{
    unsigned value = 0;
    NV_ASK(caller, nvmlDeviceGetCurrPcieLinkGeneration, &value);
    nv_put(caller, reading, METRIC_PCIE_SPEED, NULL, transfers_per_s(value));
    NV_ASK(caller, nvmlDeviceGetCurrPcieLinkWidth, &value);
    nv_put(caller, reading, METRIC_PCIE_LANES, NULL, nv_number_32(value));
    values_set(&reading->values, METRIC_PCIE_MAX_SPEED, NULL, links->highest_transfers_per_s);
    values_set(&reading->values, METRIC_PCIE_MAX_LANES, NULL, links->most_lanes);

    /* Links seldom change, so each sample looks at one. */
    if (links->nvlink_count) {
        check_nvlink(links, caller, links->next_nvlink++ % links->nvlink_count);
        if ((unsigned)__builtin_popcountll(links->nvlinks_known) == links->nvlink_count)
            reading_put(reading, METRIC_NVLINK_LINKS, NULL,
                        __builtin_popcountll(links->nvlinks_up));
    }
    if (needs_traffic)
        read_traffic(links, caller, reading);
}
