/* Enters the lines of one run in the books of its devices. */
#include <string.h>

#include "analysis/internal.h"
#include "monitor/shares/shares.h"

/* Steps wait this long to be booked: NVIDIA's come a second late, and the floor needs its own. */
static const int64_t BOOKING_DELAY_NS = 3 * NS_PER_S;
/* Half of what is interpolated is in doubt. */
static const double BRIDGE_DOUBT = 0.5;

static struct device_totals *add_totals(struct analysis *analysis, const char *key,
                                        const struct erg_values *values)
{
    struct arena *arena = &analysis->arena;
    struct node_totals *node = analysis->page.node;
    struct device_totals *totals = index_add(&analysis->devices, arena, key, sizeof *totals);
    struct device_totals **listed = totals ? ARENA_PUSH(arena, &node->devices) : NULL;
    if (!listed)
        return NULL;
    *totals = (struct device_totals){
        .node = node, .role = ROLE_HIDDEN, .command_energy_j = NAN, .extremes = {NAN, NAN}};
    totals->result = (struct device_result){.id = arena_copy(arena, values_text(values, METRIC_ID)),
                                            .host = node->host,
                                            .baseline_w = NAN,
                                            .sensor_period_s = NAN,
                                            .figures.peak_memory_bytes = NAN};
    return *listed = totals;
}

static struct device_totals **place_of_uuid(struct analysis *analysis, const char *uuid)
{
    const char *key = analysis_key(analysis, "%zu\n%s", analysis->page.node->number, uuid);
    struct device_totals **place = index_find(&analysis->devices, key);
    return place ? place
                 : index_add(&analysis->devices, &analysis->arena, key,
                             sizeof(struct device_totals *));
}

/* A sleeping NVIDIA GPU has no UUID yet, so a book that lacks one is found by the id as well. */
static struct device_totals *find_totals(struct analysis *analysis, const struct erg_values *values)
{
    const char *uuid = values_text(values, METRIC_UUID);
    size_t number = analysis->page.node->number;
    const char *id = values_text(values, METRIC_ID);
    struct device_totals *totals =
        index_find(&analysis->devices, analysis_key(analysis, "%zu %s", number, id));
    if (!uuid)
        return totals ? totals : add_totals(analysis, analysis->key, values);
    if (totals && text_equal(uuid, totals->result.uuid))
        return totals;
    struct device_totals **place = place_of_uuid(analysis, uuid);
    if (!place)
        return NULL;
    if (totals && !totals->result.uuid)
        *place = totals;
    if (!*place)
        *place = add_totals(analysis, analysis_key(analysis, "%zu %s", number, totals ? uuid : id),
                            values);
    return *place;
}

static struct run_device *add_page(struct run_state *run, struct device_totals *totals)
{
    struct run_device *page = ARRAY_PUSH(&run->devices);
    if (!page)
        return NULL;
    *page = (struct run_device){.totals = totals,
                                .energy_j = run->began_with_monitoring || run->has_line ? 0 : NAN,
                                .command_energy_j = NAN,
                                .at_total = {NAN, NAN}};
    totals->page_index = run->devices.count - 1;
    totals->clients_j = 0;
    return page;
}

static bool wake(struct run_state *run, struct run_device *page)
{
    size_t *added = page->is_live ? NULL : ARRAY_PUSH(&run->live);
    if (added) {
        *added = page->totals->page_index;
        run->resting_counts[page->role] -= page->counts_in_lines;
        page->is_live = true;
    }
    return page->is_live;
}

static void rest_unlisted(struct run_state *run)
{
    size_t kept = 0;
    EACH_LIVE_DEVICE(device, run) {
        device->is_live = device->listed_ns > run->blocks_until_ns - BOOKING_DELAY_NS;
        if (device->is_live)
            run->live.items[kept++] = device->totals->page_index;
        else
            run->resting_counts[device->role] += device->counts_in_lines;
    }
    run->live.count = kept;
}

static struct run_device *find_page(struct analysis *analysis, const struct erg_values *values)
{
    struct run_state *run = &analysis->page;
    struct device_totals *totals = find_totals(analysis, values);
    if (!totals)
        return NULL;
    bool is_there = totals->page_index < run->devices.count &&
                    run->devices.items[totals->page_index].totals == totals;
    struct run_device *page =
        is_there ? &run->devices.items[totals->page_index] : add_page(run, totals);
    if (!page || !wake(run, page)) {
        analysis->arena.failed = true;
        return NULL;
    }
    page->listed_ns = run->span.to_ns;
    return page;
}

static void keep_text(struct analysis *analysis, const char **kept, const char *text)
{
    if (text && !text_equal(*kept, text))
        *kept = arena_copy(&analysis->arena, text);
}

static void keep_words(struct analysis *analysis, const char **kept, const char *words)
{
    enum {
        MOST_BYTES = 200
    };
    for (char word[OS_NAME_MAX]; words && *words; words = text_skip_blanks(words)) {
        size_t length = strcspn(words, " ");
        text_format(word, sizeof word, "%.*s", (int)length, words);
        words += length;
        if (!*kept)
            *kept = arena_copy(&analysis->arena, word);
        else if (!text_lists(*kept, ' ', word) && strlen(*kept) < MOST_BYTES)
            *kept = arena_format(&analysis->arena, "%s %s", *kept, word);
    }
}

static double used_memory_bytes(const struct erg_values *values)
{
    double vram_bytes = values_get(values, METRIC_MEMORY_USED, "vram");
    return isnan(vram_bytes) ? values_highest(values, METRIC_MEMORY_USED) : vram_bytes;
}

static void describe(struct analysis *analysis, struct device_result *result,
                     const struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    if (device->kind != DEVICE_KIND_UNKNOWN)
        result->kind = device->kind;
    if (device->energy_method != ENERGY_UNMEASURED)
        result->energy_method = device->energy_method;
    keep_text(analysis, &result->name, values_text(values, METRIC_NAME));
    keep_text(analysis, &result->uuid, values_text(values, METRIC_UUID));
    keep_text(analysis, &result->share_method, values_text(values, METRIC_SHARE_METHOD));
    keep_text(analysis, &result->cause, values_text(values, METRIC_UNMEASURED_CAUSE));
    keep_words(analysis, &result->domains, values_text(values, METRIC_ENERGY_DOMAINS));
    keep_words(analysis, &result->warnings, values_text(values, METRIC_WARNINGS));
    result->figures.peak_memory_bytes =
        fmax(result->figures.peak_memory_bytes, used_memory_bytes(values));
    if (values_has(values, METRIC_BASELINE_POWER))
        result->baseline_w = values_number(values, METRIC_BASELINE_POWER);
    if (values_has(values, METRIC_SENSOR_PERIOD))
        result->sensor_period_s = values_number(values, METRIC_SENSOR_PERIOD);
}

/* A line of `pipe` has only sums. The first of a file that was cut from a longer one has a power.
 */
static bool add_plain_step(struct run_device *page, const struct erg_values *values,
                           struct span line, int64_t began_ns)
{
    double energy_j = values_number(values, METRIC_ENERGY);
    double unmeasured_s = fmax(values_number(values, METRIC_UNMEASURED_TIME), 0);
    struct energy_step step = {line.from_ns, line.to_ns, energy_j - page->energy_j};
    /* Without a power, the sum may lack what one of the counters will bring later. */
    if (isnan(page->energy_j) && !values_has(values, METRIC_POWER))
        return true;
    if (isnan(page->energy_j))
        step.joules = values_number(values, METRIC_POWER) * seconds_of(line.to_ns - line.from_ns);
    else
        step.from_ns += ns_of(fmin(unmeasured_s - page->unmeasured_s, LATEST_MONOTONIC_S));
    page->energy_j = isnan(energy_j) ? page->energy_j : energy_j;
    page->unmeasured_s = unmeasured_s;
    /* What a counter gathered across a missed read takes that time out of `unmeasured_s` again. */
    step.from_ns =
        min_ns(max_ns(step.from_ns, max_ns(page->series.last.time_ns, began_ns)), step.to_ns - 1);
    return step.joules == 0 && !values_has(values, METRIC_POWER)
               ? true
               : series_add_step(&page->series, step);
}

static bool add_points(struct run_device *page, const struct erg_device *device, int64_t poll_ns)
{
    const struct erg_values *values = &device->values;
    bool has_memory = true;
    if (values_has(values, METRIC_SENSOR_PERIOD) || !page->series.sensor.period_ns)
        page->series.sensor = sensor_of(device, poll_ns);
    ARRAY_EACH(const struct energy_point, point, &device->points)
        has_memory &= series_add_point(&page->series, *point);
    page->command_energy_j = values_number(values, METRIC_COMMAND_ENERGY);
    page->command_uncertainty_j = values_number(values, METRIC_COMMAND_UNCERTAINTY);
    page->doubt_j = fmax(values_number(values, METRIC_ENERGY_ADJUSTMENT), 0) +
                    fmax(values_number(values, METRIC_ENERGY_DOUBT), 0);
    return has_memory;
}

/* The part of a span that no earlier run has covered. */
static double fresh_ratio_of(const struct device_totals *totals, struct span span)
{
    return (double)coverage_fresh_ns(&totals->spans, span.from_ns, span.to_ns) /
           (double)(span.to_ns - span.from_ns);
}

static void add_load(struct device_totals *totals, const struct erg_values *values, double fresh_s)
{
    const char *state = values_text(values, METRIC_STATE);
    double load = values_number(values, METRIC_BUSY);
    totals->dozing_s += text_equal(state, "asleep") || text_equal(state, "resting") ? fresh_s : 0;
    if (!isnan(load)) {
        totals->busy_s += load * fresh_s;
        totals->busy_known_s += fresh_s;
    }
}

static void add_device(struct analysis *analysis, const struct erg_snapshot *snapshot,
                       const struct erg_device *device, struct span line)
{
    const struct erg_values *values = &device->values;
    struct run_device *page = find_page(analysis, values);
    if (!page)
        return;
    struct device_totals *totals = page->totals;
    int64_t poll_ns = analysis->page.header.energy_period_ns;
    analysis->arena.failed |=
        !(poll_ns ? add_points(page, device, poll_ns)
                  : add_plain_step(page, values, line, analysis->page.span.from_ns));
    describe(analysis, &totals->result, device);
    neighbours_add(analysis, page, values);
    page->bridged_j = fmax(values_number(values, METRIC_BRIDGED_ENERGY), page->bridged_j);
    keep_text(analysis, &totals->covers, values_text(values, METRIC_COVERS));
    if (values_has(values, METRIC_IDLE_POWER))
        totals->idle_w = values_number(values, METRIC_IDLE_POWER);
    totals->limit_w = fmax(totals->limit_w, values_number(values, METRIC_POWER_LIMIT));

    const struct erg_device *holder = snapshot_find_device(snapshot, device->part_of);
    totals->is_within_cpu |= holder && values_flag(&holder->values, METRIC_IN_TOTAL) &&
                             device_is_measured_within(device, holder);
    page->role = device->role;
    if (values_has(values, METRIC_ENERGY) || !page->series.last.time_ns) {
        page->counts_in_lines = values_flag(values, METRIC_IN_TOTAL);
        page->is_missing_in_lines = values_lists(&snapshot->values, METRIC_UNMEASURED, device->id);
    }

    double ratio = fresh_ratio_of(totals, line);
    add_load(totals, values, ratio * seconds_of(line.to_ns - line.from_ns));
    if (analysis->lists_usage)
        usage_add_clients(analysis, device, totals, ratio, seconds_if_known(snapshot->interval_ns));
    if (analysis->lists_usage && device->corrections.count)
        usage_add_corrections(analysis, device, totals,
                              fresh_ratio_of(totals, analysis->page.span));
}

static void count_until(struct analysis *analysis, int64_t until_ns)
{
    struct run_state *page = &analysis->page;
    EACH_LIVE_DEVICE(device, page)
        analysis->arena.failed |=
            !series_count_steps(&device->series, page->span, until_ns, &device->totals->spans);
    extremes_follow(page, min_ns(until_ns, page->span.to_ns));
}

void run_state_add_sample(struct analysis *analysis, const struct erg_snapshot *line,
                          int64_t time_ns)
{
    struct run_state *page = &analysis->page;
    struct span span = {.from_ns = page->span.to_ns, .to_ns = time_ns};
    if (span.to_ns <= span.from_ns)
        return;
    /* Booking lags by one line, so that no step is cut at an end that is not the run's. */
    count_until(analysis, span.from_ns - BOOKING_DELAY_NS);
    EACH_LIVE_DEVICE(device, page)
        series_forget_before(&device->series, page->blocks_until_ns);
    rest_unlisted(page);
    page->span.to_ns = time_ns;
    analysis->usage.line_count++;
    ARRAY_EACH(const struct erg_device, device, &line->devices)
        add_device(analysis, line, device, span);
    page->has_line = true;
    regions_add_input(analysis, span.from_ns, span.to_ns);
}

/* A run shorter than two readings of its sensor is mostly edges, whatever they seem to say. */
static double shortness(const struct run_device *device, struct span run)
{
    int64_t needed_ns = 2 * device->series.sensor.period_ns;
    return fmax(1 - (double)(run.to_ns - run.from_ns) / (double)needed_ns, 0);
}

static void note_use(struct device_totals *totals, const struct run_device *device, int rank)
{
    totals->role = device->role > totals->role ? device->role : totals->role;
    totals->counts_in_lines |= device->counts_in_lines;
    totals->is_missing_in_lines |= device->is_missing_in_lines;
    if (device->role != ROLE_USED)
        return;
    totals->has_several_users |= totals->result.is_used && totals->first_user != rank;
    totals->first_user = totals->result.is_used ? totals->first_user : rank;
    totals->result.is_used = true;
}

/* Gives what the device drew in this run. */
static double close_device(struct analysis *analysis, struct run_device *device)
{
    const struct run_state *page = &analysis->page;
    const struct energy_series *series = &device->series;
    struct device_totals *totals = device->totals;
    struct span span = page->span;
    /* The command's share is revised as a run goes on, so that of a part of it is not known. */
    if (page->header.is_excerpt)
        device->command_energy_j = NAN;
    if (page->header.energy_period_ns && series->own.measured_ns)
        series_find_edges(series, page->header.pid, page->header.is_excerpt, &span);
    double energy_j = fmax(series->own.joules + span.start.joules + span.end.joules, 0);
    double fresh_ratio =
        fmin((double)series->fresh.measured_ns / (double)series->own.measured_ns, 1);
    double shortness_ratio = series->own.measured_ns ? shortness(device, span) : 0;

    device->start_edge_j = span.start.joules;
    totals->sum.joules += series->fresh.joules;
    totals->sum.measured_ns += series->fresh.measured_ns;
    totals->sum.variance_j2 += series->fresh.variance_j2;
    totals->bias_j +=
        (device->doubt_j + device->bridged_j * BRIDGE_DOUBT + energy_j * shortness_ratio) *
        fresh_ratio;
    totals->result.bridged_j += device->bridged_j * fresh_ratio;
    totals->result.is_unresolved |= shortness_ratio > 0;
    totals->lacks_steps |= !page->header.energy_period_ns && series->fresh.measured_ns;
    totals->command_energy_j = add_known(totals->command_energy_j, device->command_energy_j);
    if (!isnan(device->command_energy_j))
        totals->command_uncertainty_j += device->command_uncertainty_j;
    totals->neighbours.has_unknown |= device->has_unknown_neighbour;
    note_use(totals, device, page->header.rank);
    coverage_add(&totals->spans, &analysis->arena, span);
    return series->own.measured_ns ? energy_j : NAN;
}

void run_state_close(struct analysis *analysis, struct run_result *run)
{
    struct run_state *page = &analysis->page;
    ARRAY_EACH(struct run_device, device, &page->devices) {
        analysis->arena.failed |= !wake(page, device);
        if (page->header.energy_period_ns && !page->header.is_excerpt && !run->is_cut_short)
            series_end_at(&device->series, page->span.to_ns);
    }
    regions_add_last_input(analysis);
    count_until(analysis, INT64_MAX);
    enum command_role gpu_role = run_state_gpu_role(page);
    ARRAY_EACH(struct run_device, device, &page->devices) {
        device->drawn_j = close_device(analysis, device);
        device->counts = device->counts_in_lines && role_counts(device->role, gpu_role);
        if (device->counts)
            run->energy_j = add_known(run->energy_j, device->drawn_j);
        if ((device->counts || device->totals->is_within_cpu) && device->command_energy_j >= 0)
            run->command_energy_j =
                add_known(run->command_energy_j, fmin(device->command_energy_j, device->drawn_j));
    }
    if (page->header.energy_period_ns)
        usage_cap_clients(analysis);
    regions_close_run(analysis);
    run->duration_s = seconds_of(page->span.to_ns - page->span.from_ns);
    page->node->gpu_role = gpu_role > page->node->gpu_role ? gpu_role : page->node->gpu_role;
    coverage_add(&page->node->spans, &analysis->arena, page->span);
    struct extremes total = extremes_of_total(page);
    analysis->extremes.min_w = fmin(analysis->extremes.min_w, total.min_w);
    analysis->extremes.peak_w = fmax(analysis->extremes.peak_w, total.peak_w);
}
