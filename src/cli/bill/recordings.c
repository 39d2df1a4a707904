/* A sample counts for the part of its interval that is in the period, and in no file before it. */
#include "cli/bill/recordings.h"

#include "base/os/clock.h"
#include "cli/bill/run_ends.h"
#include "cli/reading.h"
#include "monitor/energy/totals.h"

/* Two machines of one name are told apart by when they were booted. */
static const double SAME_BOOT_S = 20;
/* A sample goes on from the one before if its interval begins this close to it. */
static const int64_t SEAM_NS = 2 * NS_PER_MS;

static const enum grouping GROUPINGS[BY_COUNT] = {GROUP_USER, GROUP_JOB,       GROUP_POD,
                                                  GROUP_POD,  GROUP_CONTAINER, GROUP_NONE};

/* One device in one boot. */
struct gpu {
    struct gpu *next_of_name;
    double booted_s;
    coverage counted; /* on the monotonic clock, which no adjustment of the date moves */
};

/* The samples of one monitor, whose sums go on from each other, also into the next file. */
struct stream_sums {
    struct arena arena;
    struct index counted; /* a consumption for each device and client */
    const char *host;
    int64_t monotonic_ns, elapsed_ns, wall_ns; /* of the latest sample */
    bool is_of_run;
};

struct tally {
    struct bill *bill;
    const struct options *options;
    struct index gpus;
    struct index streams; /* the latest of each host */
    struct stream_sums *stream;
    const char *header_host;
    bool is_of_run, is_excerpt;
    struct run_ends ends;
    struct bill_row *node; /* that the recording has added to */
    bool tells_holders;    /* that recording */
    struct arena sample_arena;
    size_t undated_count;
    int64_t latest_ns;
    bool lacks_holders;
};

/* What one sample adds. */
struct gains {
    struct time_range time; /* that is in the period, on the monotonic clock */
    group_members clients;
    double drawn_j;
    double unmeasured_s;
    bool tells_holders;
};

static void release_stream(struct stream_sums *stream)
{
    index_release(&stream->counted);
    arena_release(&stream->arena);
    *stream = (struct stream_sums){0};
}

static bool goes_on(const struct stream_sums *stream, const struct erg_snapshot *sample)
{
    int64_t step_ns = sample->monotonic_ns - stream->monotonic_ns;
    return stream->wall_ns && step_ns > 0 &&
           llabs(sample->elapsed_ns - stream->elapsed_ns - step_ns) < SEAM_NS;
}

static double seconds_in_recording(const struct erg_snapshot *sample, struct time_bound bound)
{
    double began_s = seconds_of(sample->wall_ns - sample->elapsed_ns);
    return bound.is_wall ? bound.seconds - began_s : bound.seconds;
}

/* Of the time before the sample, on its monotonic clock. */
static struct time_range within_period(const struct options *options,
                                       const struct erg_snapshot *sample, int64_t length_ns)
{
    double end_s = seconds_of(sample->elapsed_ns), length_s = seconds_of(length_ns);
    double from_s =
        options->from.is_given ? end_s - seconds_in_recording(sample, options->from) : length_s;
    double to_s = options->to.is_given ? end_s - seconds_in_recording(sample, options->to) : 0;
    return (struct time_range){sample->monotonic_ns - ns_of(fmin(fmax(from_s, 0), length_s)),
                               sample->monotonic_ns - ns_of(fmin(fmax(to_s, 0), length_s))};
}

/* Counts that time for the device, and gives how much of it is new. */
static int64_t claim_ns(struct tally *tally, const struct erg_snapshot *sample,
                        const struct erg_device *device, struct time_range time)
{
    struct arena *arena = &tally->bill->arena;
    const char *host = tally->stream->host ? tally->stream->host : "";
    const char *key = TEXT("%d %.200s\n%.200s", sample->is_simulated, host, device->id);
    double booted_s = seconds_of(sample->wall_ns - sample->monotonic_ns);
    struct gpu **gpu = index_get(&tally->gpus, arena, key, sizeof(struct gpu *));
    while (gpu && *gpu && fabs((*gpu)->booted_s - booted_s) > SAME_BOOT_S)
        gpu = &(*gpu)->next_of_name;
    if (gpu && !*gpu && (*gpu = arena_alloc(arena, sizeof **gpu)))
        (*gpu)->booted_s = booted_s;
    if (!gpu || !*gpu || time.from_ns >= time.to_ns)
        return 0;
    int64_t fresh_ns = coverage_fresh_ns(&(*gpu)->counted, time.from_ns, time.to_ns);
    coverage_add(&(*gpu)->counted, arena,
                 (struct span){.from_ns = time.from_ns, .to_ns = time.to_ns});
    return fresh_ns;
}

/* A device's own sums have the keys of a client's. */
static struct consumption take_gain(struct tally *tally, const struct erg_snapshot *sample,
                                    const char *key, const struct erg_values *values)
{
    struct stream_sums *stream = tally->stream;
    struct consumption *counted = index_find(&stream->counted, key);
    if (!counted && (counted = index_add(&stream->counted, &stream->arena, key, sizeof *counted))) {
        /* A sampler that ranks share has counted busy time since before this run. */
        double own_s = values_number(values, METRIC_BUSY) * seconds_of(sample->interval_ns);
        if (stream->is_of_run)
            counted->busy_s = values_number(values, METRIC_BUSY_TIME) - fmax(own_s, 0);
    }
    return counted ? client_gain(values, counted) : UNKNOWN_CONSUMPTION;
}

static void add_member(struct tally *tally, struct gains *gains, struct group_member member,
                       double ratio)
{
    member.gain.held_energy_j *= ratio;
    member.gain.wasted_energy_j *= ratio;
    member.gain.held_s *= ratio;
    member.gain.busy_s *= ratio;
    ARENA_APPEND(&tally->sample_arena, &gains->clients, &member);
}

/* A DRM client keeps its id when it passes to another process. */
static struct short_text key_of(const struct erg_device *device, const struct erg_values *client)
{
    bool has_id = values_has(client, METRIC_CLIENT_ID);
    double number = has_id ? values_number(client, METRIC_CLIENT_ID) : client_process(client);
    return short_text("%d %.17g %.200s", has_id, number, device->id);
}

static void add_device(struct tally *tally, const struct erg_snapshot *sample,
                       const struct erg_device *device, int64_t length_ns, struct gains *gains)
{
    int64_t fresh_ns = claim_ns(tally, sample, device, gains->time);
    double ratio = fresh_ns ? (double)fresh_ns / (double)length_ns : 0;
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        const struct erg_values *values = &client->values;
        struct consumption gain = take_gain(tally, sample, key_of(device, values).text, values);
        add_member(tally, gains, (struct group_member){values, device, gain}, ratio);
    }
    ARRAY_EACH(const struct erg_client, correction, &device->corrections) {
        const struct erg_values *values = &correction->values;
        add_member(tally, gains, (struct group_member){values, device, correction_gain(values)},
                   ratio);
    }
    struct consumption own = take_gain(tally, sample, TEXT("%.200s", device->id), &device->values);
    gains->tells_holders |= !isnan(own.held_s);
    if (device_misses_energy(sample, device))
        gains->unmeasured_s += seconds_of(fresh_ns);
    if (!device_draws_as_gpu(sample, device))
        return;
    gains->drawn_j = add_known(gains->drawn_j, own.energy_j * ratio);
    run_ends_add_drawn(&tally->ends, device->id, own.energy_j, ratio);
}

static void add_consumption(struct bill_row *row, struct consumption used)
{
    bill_row_add(row, FIGURE_HELD_J, used.held_energy_j);
    bill_row_add(row, FIGURE_WASTED_J, used.wasted_energy_j);
    bill_row_add(row, FIGURE_HELD_S, used.held_s);
    bill_row_add(row, FIGURE_BUSY_S, used.busy_s);
}

/* A partition's energy is that of its GPU. */
static void note_charges(struct tally *tally, struct bill_row *row, const group_members *clients)
{
    ARRAY_EACH(const struct group_member, member, clients) {
        const struct erg_device *device = member->device;
        bool is_partition = device->part_of && !values_has(&device->values, METRIC_ENERGY);
        run_ends_add_held(&tally->ends, is_partition ? device->part_of : device->id, row,
                          member->gain);
    }
}

/* Any one of the members may lack a name that the others have. */
static const char *text_of(const struct client_group *group, enum metric name)
{
    return values_text(client_group_best_named(group, name), name);
}

static void add_holders(struct tally *tally, struct ledger *ledger, const group_members *clients)
{
    client_groups groups = group_clients(clients, GROUPINGS[tally->bill->by], &tally->sample_arena);
    ARRAY_EACH(const struct client_group, group, &groups) {
        struct holder holder = {.user = text_of(group, METRIC_USER),
                                text_of(group, METRIC_JOB),
                                text_of(group, METRIC_POD),
                                text_of(group, METRIC_POD_NAMESPACE),
                                text_of(group, METRIC_POD_NAME),
                                text_of(group, METRIC_CONTAINER),
                                text_of(group, METRIC_CONTAINER_NAME)};
        struct bill_row *row = bill_find_holder(tally->bill, ledger, &holder);
        if (!row)
            continue;
        add_consumption(row, client_group_gain(group));
        note_charges(tally, row, &group->members);
    }
}

/* Gives the time that its sums have grown in. That is 0 for sums of unknown age. */
static int64_t follow_stream(struct tally *tally, const char *host,
                             const struct erg_snapshot *sample)
{
    struct stream_sums *stream = tally->stream;
    int64_t length_ns = sample->monotonic_ns - stream->monotonic_ns;
    if (!goes_on(stream, sample)) {
        release_stream(stream);
        stream->host = arena_copy(&stream->arena, host);
        stream->is_of_run = tally->is_of_run;
        bool has_beginning = sample_is_first(sample) || (tally->is_of_run && !tally->is_excerpt);
        length_ns = has_beginning ? min_ns(sample->elapsed_ns, sample->monotonic_ns) : 0;
    }
    stream->monotonic_ns = sample->monotonic_ns;
    stream->elapsed_ns = sample->elapsed_ns;
    return length_ns;
}

/* The date and the monotonic time are read one after the other, so intervals meet by the date. */
static void cover(struct tally *tally, const struct erg_snapshot *sample, struct bill_node *node,
                  const struct gains *gains)
{
    int64_t offset_ns = sample->wall_ns - sample->monotonic_ns;
    struct time_range time = {gains->time.from_ns + offset_ns, gains->time.to_ns + offset_ns};
    if (llabs(time.from_ns - tally->stream->wall_ns) < 50 * SEAM_NS)
        time.from_ns = min_ns(time.from_ns, tally->stream->wall_ns);
    bill_node_cover(tally->bill, node, time);
    tally->latest_ns = max_ns(tally->latest_ns, time.to_ns);
}

static void note_rails(const struct erg_snapshot *sample, struct bill_node *node)
{
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        node->has_cpu_on_rail |= totals_shares_rail(device) && device->covered_cpu_count;
        node->has_soc_on_rail |= totals_shares_rail(device) && !device->covered_cpu_count;
    }
}

static void add_gains(struct tally *tally, const struct erg_snapshot *sample,
                      const struct gains *gains)
{
    struct ledger *ledger = bill_ledger(tally->bill, sample->is_simulated);
    struct bill_node *node = bill_find_node(tally->bill, ledger, tally->stream->host);
    if (!node)
        return;
    struct consumption used = node_gain(&gains->clients, gains->drawn_j, &tally->sample_arena);
    if (!gains->tells_holders && gains->drawn_j > 0) {
        tally->lacks_holders = true;
        used.held_energy_j = gains->drawn_j;
        used.held_s = used.wasted_energy_j = NAN;
        if (!gains->clients.count)
            used.busy_s = NAN;
    }
    tally->node = &node->row;
    tally->tells_holders |= gains->tells_holders;
    note_charges(tally, NULL, &gains->clients);
    note_rails(sample, node);
    cover(tally, sample, node, gains);
    add_consumption(&node->row, used);
    bill_row_add(&node->row, FIGURE_DRAWN_J, gains->drawn_j);
    bill_row_add(&node->row, FIGURE_UNMEASURED_S, gains->unmeasured_s);
    if (tally->bill->by != BY_NODE)
        add_holders(tally, ledger, &gains->clients);
}

static void add_sample(struct tally *tally, const struct erg_snapshot *sample)
{
    const char *host = values_text(&sample->values, METRIC_HOST);
    host = host ? host : tally->header_host;
    tally->stream =
        index_get(&tally->streams, &tally->bill->arena, host ? host : "", sizeof *tally->stream);
    if (!tally->stream)
        return;
    int64_t length_ns = follow_stream(tally, host, sample);
    struct gains gains = {within_period(tally->options, sample, length_ns), .drawn_j = NAN};
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        if (device_is_accelerator(device))
            add_device(tally, sample, device, length_ns, &gains);
    }
    if (gains.time.from_ns < gains.time.to_ns)
        add_gains(tally, sample, &gains);
    tally->stream->wall_ns = sample->wall_ns;
    tally->bill->arena.failed |= tally->sample_arena.failed || tally->stream->arena.failed;
    arena_reset(&tally->sample_arena);
}

static void end_recording(void *context)
{
    struct tally *tally = context;
    tally->bill->arena.failed |= !run_ends_close(&tally->ends, tally->node, tally->tells_holders);
    tally->header_host = NULL;
    tally->node = NULL;
    tally->is_of_run = tally->tells_holders = false;
}

static void receive(void *context, struct record *record)
{
    struct tally *tally = context;
    const struct erg_snapshot *sample = record->snapshot;
    if (record->type == RECORD_START) {
        end_recording(tally);
        tally->header_host = arena_copy(&tally->bill->arena, record->header.host);
        tally->is_of_run = record->header.kind == RECORDING_RUN;
        tally->is_excerpt = record->header.is_excerpt;
    }
    run_ends_add_record(&tally->ends, record);
    if (!sample)
        return;
    if (sample_has_times(sample) && sample->wall_ns > 0)
        add_sample(tally, sample);
    else
        tally->undated_count++;
}

static void add_notes(const struct tally *tally)
{
    struct bill *bill = tally->bill;
    if (tally->undated_count)
        bill_add_note(bill,
                      TEXT("Samples without a date are left out: %zu.", tally->undated_count));
    if (tally->lacks_holders)
        bill_add_note(bill, "Some files are of an older ergtop or of another tool, and do not say "
                            "who held the GPUs.");
}

int bill_add_recordings(struct bill *bill, const struct options *options)
{
    struct time_bound from = options->from, to = options->to;
    int status =
        bill_set_period(bill, from.is_wall ? from.seconds : NAN, to.is_wall ? to.seconds : NAN);
    /* The samples before the period tell how far the sums had come by then. */
    struct options whole = *options;
    whole.from = whole.to = (struct time_bound){0};
    struct tally tally = {.bill = bill, .options = options};
    if (!status)
        status = reading_run(
            &whole, (struct reading_plan){receive, end_recording, &tally, .skips_timelines = true});
    end_recording(&tally);
    if (!status && !tally.latest_ns)
        status =
            FAIL_WITH("the recordings have no %s",
                      tally.undated_count ? "dates, which a bill needs" : "sample in that time");
    int64_t now_ns = max_ns(clock_wall_ns(), tally.latest_ns);
    bill->now_ns = now_ns + NS_PER_MS < bill->period.to_ns ? now_ns : 0;
    add_notes(&tally);
    INDEX_EACH(struct stream_sums, stream, &tally.streams)
        release_stream(stream);
    index_release(&tally.streams);
    index_release(&tally.gpus);
    arena_release(&tally.sample_arena);
    return status;
}
