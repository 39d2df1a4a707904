/* Enters the lines of one run in the books of its devices. */
#include <string.h>

#include "analysis/internal.h"
#include "monitor/shares/shares.h"

/* Steps wait this long to be booked: NVIDIA's come a second late, and the floor needs its own. */
static const int64_t BOOKING_DELAY_NS = 3 * NS_PER_S;
/* Half of what is interpolated is in doubt. */
static const double BRIDGE_DOUBT = 0.5;

static struct device_book *add_book(struct ledger *ledger, const char *key,
                                    const struct erg_values *values)
{
    struct arena *arena = &ledger->arena;
    struct node_book *node = ledger->page.node;
    struct device_book *book = index_add(&ledger->devices, arena, key, sizeof *book);
    struct device_book **listed = book ? ARENA_PUSH(arena, &node->devices) : NULL;
    if (!listed)
        return NULL;
    *book = (struct device_book){
        .node = node, .role = ROLE_HIDDEN, .command_energy_j = NAN, .extremes = {NAN, NAN}};
    book->result = (struct device_result){.id = arena_copy(arena, values_text(values, METRIC_ID)),
                                          .host = node->host,
                                          .baseline_w = NAN,
                                          .sensor_period_s = NAN,
                                          .figures.peak_memory_bytes = NAN};
    return *listed = book;
}

static struct device_book **place_of_uuid(struct ledger *ledger, const char *uuid)
{
    const char *key = ledger_key(ledger, "%zu\n%s", ledger->page.node->number, uuid);
    struct device_book **place = index_find(&ledger->devices, key);
    return place ? place
                 : index_add(&ledger->devices, &ledger->arena, key, sizeof(struct device_book *));
}

/* A sleeping NVIDIA GPU has no UUID yet, so a book that lacks one is found by the id as well. */
static struct device_book *find_book(struct ledger *ledger, const struct erg_values *values)
{
    const char *uuid = values_text(values, METRIC_UUID);
    size_t number = ledger->page.node->number;
    const char *id = values_text(values, METRIC_ID);
    struct device_book *book =
        index_find(&ledger->devices, ledger_key(ledger, "%zu %s", number, id));
    if (!uuid)
        return book ? book : add_book(ledger, ledger->key, values);
    if (book && text_equal(uuid, book->result.uuid))
        return book;
    struct device_book **place = place_of_uuid(ledger, uuid);
    if (!place)
        return NULL;
    if (book && !book->result.uuid)
        *place = book;
    if (!*place)
        *place = add_book(ledger, ledger_key(ledger, "%zu %s", number, book ? uuid : id), values);
    return *place;
}

static struct device_page *add_page(struct run_page *run, struct device_book *book)
{
    struct device_page *page = ARRAY_PUSH(&run->devices);
    if (!page)
        return NULL;
    *page = (struct device_page){.book = book,
                                 .energy_j = run->began_with_monitoring || run->has_line ? 0 : NAN,
                                 .command_energy_j = NAN,
                                 .at_total = {NAN, NAN}};
    book->page_index = run->devices.count - 1;
    book->clients_j = 0;
    return page;
}

static bool wake(struct run_page *run, struct device_page *page)
{
    size_t *added = page->is_live ? NULL : ARRAY_PUSH(&run->live);
    if (added) {
        *added = page->book->page_index;
        run->resting_counts[page->role] -= page->counts_in_lines;
        page->is_live = true;
    }
    return page->is_live;
}

static void rest_unlisted(struct run_page *run)
{
    size_t kept = 0;
    EACH_LIVE_DEVICE(device, run) {
        device->is_live = device->listed_ns > run->blocks_until_ns - BOOKING_DELAY_NS;
        if (device->is_live)
            run->live.items[kept++] = device->book->page_index;
        else
            run->resting_counts[device->role] += device->counts_in_lines;
    }
    run->live.count = kept;
}

static struct device_page *find_page(struct ledger *ledger, const struct erg_values *values)
{
    struct run_page *run = &ledger->page;
    struct device_book *book = find_book(ledger, values);
    if (!book)
        return NULL;
    bool is_there =
        book->page_index < run->devices.count && run->devices.items[book->page_index].book == book;
    struct device_page *page =
        is_there ? &run->devices.items[book->page_index] : add_page(run, book);
    if (!page || !wake(run, page)) {
        ledger->arena.failed = true;
        return NULL;
    }
    page->listed_ns = run->span.to_ns;
    return page;
}

static void keep_text(struct ledger *ledger, const char **kept, const char *text)
{
    if (text && !text_equal(*kept, text))
        *kept = arena_copy(&ledger->arena, text);
}

static void keep_words(struct ledger *ledger, const char **kept, const char *words)
{
    enum {
        MOST_BYTES = 200
    };
    for (char word[OS_NAME_MAX]; words && *words; words = text_skip_blanks(words)) {
        size_t length = strcspn(words, " ");
        text_format(word, sizeof word, "%.*s", (int)length, words);
        words += length;
        if (!*kept)
            *kept = arena_copy(&ledger->arena, word);
        else if (!text_lists(*kept, ' ', word) && strlen(*kept) < MOST_BYTES)
            *kept = arena_format(&ledger->arena, "%s %s", *kept, word);
    }
}

static enum role role_of(const struct erg_values *values)
{
    static const char *const names[] = {"hidden", "other", "visible", "used"};
    enum role role = ROLE_HIDDEN;
    while (role < ROLE_ALWAYS && !text_equal(values_text(values, METRIC_COMMAND_ROLE), names[role]))
        role++;
    return role;
}

static double used_memory_bytes(const struct erg_values *values)
{
    double vram_bytes = values_get(values, METRIC_MEMORY_USED, "vram");
    return isnan(vram_bytes) ? values_highest(values, METRIC_MEMORY_USED) : vram_bytes;
}

static void describe(struct ledger *ledger, struct device_result *result,
                     const struct erg_values *values)
{
    keep_text(ledger, &result->name, values_text(values, METRIC_NAME));
    keep_text(ledger, &result->kind, values_text(values, METRIC_KIND));
    keep_text(ledger, &result->uuid, values_text(values, METRIC_UUID));
    keep_text(ledger, &result->energy_method, values_text(values, METRIC_ENERGY_METHOD));
    keep_text(ledger, &result->share_method, values_text(values, METRIC_SHARE_METHOD));
    keep_text(ledger, &result->cause, values_text(values, METRIC_UNMEASURED_CAUSE));
    keep_words(ledger, &result->domains, values_text(values, METRIC_ENERGY_DOMAINS));
    keep_words(ledger, &result->warnings, values_text(values, METRIC_WARNINGS));
    result->figures.peak_memory_bytes =
        fmax(result->figures.peak_memory_bytes, used_memory_bytes(values));
    if (values_has(values, METRIC_BASELINE_POWER))
        result->baseline_w = values_number(values, METRIC_BASELINE_POWER);
    if (values_has(values, METRIC_SENSOR_PERIOD))
        result->sensor_period_s = values_number(values, METRIC_SENSOR_PERIOD);
}

/* A line of `pipe` has only sums. The first of a file that was cut from a longer one has a power.
 */
static bool add_plain_step(struct device_page *page, const struct erg_values *values,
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
        min_ns(max_ns(step.from_ns, max_ns(page->trace.last.time_ns, began_ns)), step.to_ns - 1);
    return step.joules == 0 && !values_has(values, METRIC_POWER)
               ? true
               : trace_add_step(&page->trace, step);
}

static bool add_points(struct device_page *page, const struct erg_device *device, int64_t poll_ns)
{
    const struct erg_values *values = &device->values;
    bool has_memory = true;
    if (values_has(values, METRIC_SENSOR_PERIOD) || !page->trace.sensor.period_ns)
        page->trace.sensor = sensor_of(device, poll_ns);
    ARRAY_EACH(const struct energy_point, point, &device->points)
        has_memory &= trace_add_point(&page->trace, *point);
    page->command_energy_j = values_number(values, METRIC_COMMAND_ENERGY);
    page->command_uncertainty_j = values_number(values, METRIC_COMMAND_UNCERTAINTY);
    page->doubt_j = fmax(values_number(values, METRIC_ENERGY_ADJUSTMENT), 0) +
                    fmax(values_number(values, METRIC_ENERGY_DOUBT), 0);
    return has_memory;
}

/* The part of a span that no earlier run has covered. */
static double fresh_ratio_of(const struct device_book *book, struct span span)
{
    return (double)coverage_fresh_ns(&book->spans, span.from_ns, span.to_ns) /
           (double)(span.to_ns - span.from_ns);
}

static void add_load(struct device_book *book, const struct erg_values *values, double fresh_s)
{
    const char *state = values_text(values, METRIC_STATE);
    double load = values_number(values, METRIC_BUSY);
    book->dozing_s += text_equal(state, "asleep") || text_equal(state, "resting") ? fresh_s : 0;
    if (!isnan(load)) {
        book->busy_s += load * fresh_s;
        book->busy_known_s += fresh_s;
    }
}

static void add_device(struct ledger *ledger, const struct erg_snapshot *snapshot,
                       const struct erg_device *device, struct span line)
{
    const struct erg_values *values = &device->values;
    struct device_page *page = find_page(ledger, values);
    if (!page)
        return;
    struct device_book *book = page->book;
    int64_t poll_ns = ledger->page.header.energy_period_ns;
    ledger->arena.failed |=
        !(poll_ns ? add_points(page, device, poll_ns)
                  : add_plain_step(page, values, line, ledger->page.span.from_ns));
    describe(ledger, &book->result, values);
    neighbours_add(ledger, page, values);
    page->bridged_j = fmax(values_number(values, METRIC_BRIDGED_ENERGY), page->bridged_j);
    keep_text(ledger, &book->covers, values_text(values, METRIC_COVERS));
    if (values_has(values, METRIC_IDLE_POWER))
        book->idle_w = values_number(values, METRIC_IDLE_POWER);
    book->limit_w = fmax(book->limit_w, values_number(values, METRIC_POWER_LIMIT));

    const struct erg_device *holder =
        snapshot_find_device(snapshot, values_text(values, METRIC_PART_OF));
    book->is_within_cpu |= holder && values_flag(&holder->values, METRIC_IN_TOTAL) &&
                           device_is_measured_within(device, holder);
    page->role = role_of(values);
    if (values_has(values, METRIC_ENERGY) || !page->trace.last.time_ns) {
        page->counts_in_lines = values_flag(values, METRIC_IN_TOTAL);
        page->is_missing_in_lines =
            values_lists(&snapshot->values, METRIC_UNMEASURED, device_id(device));
    }

    double ratio = fresh_ratio_of(book, line);
    add_load(book, values, ratio * seconds_of(line.to_ns - line.from_ns));
    if (ledger->lists_usage)
        usage_add_clients(ledger, device, book, ratio, &snapshot->values);
    if (ledger->lists_usage && device->corrections.count)
        usage_add_corrections(ledger, device, book, fresh_ratio_of(book, ledger->page.span));
}

static void book_until(struct ledger *ledger, int64_t until_ns)
{
    struct run_page *page = &ledger->page;
    EACH_LIVE_DEVICE(device, page)
        ledger->arena.failed |=
            !trace_book(&device->trace, page->span, until_ns, &device->book->spans);
    extremes_follow(page, min_ns(until_ns, page->span.to_ns));
}

void page_add_line(struct ledger *ledger, const struct erg_snapshot *line, int64_t time_ns)
{
    struct run_page *page = &ledger->page;
    struct span span = {.from_ns = page->span.to_ns, .to_ns = time_ns};
    if (span.to_ns <= span.from_ns)
        return;
    /* Booking lags by one line, so that no step is cut at an end that is not the run's. */
    book_until(ledger, span.from_ns - BOOKING_DELAY_NS);
    EACH_LIVE_DEVICE(device, page)
        trace_forget_before(&device->trace, page->blocks_until_ns);
    rest_unlisted(page);
    page->span.to_ns = time_ns;
    ledger->usage.line_count++;
    ARRAY_EACH(const struct erg_device, device, &line->devices)
        add_device(ledger, line, device, span);
    page->has_line = true;
    regions_feed(ledger, span.from_ns, span.to_ns);
}

/* A run shorter than two readings of its sensor is mostly edges, whatever they seem to say. */
static double shortness(const struct device_page *device, struct span run)
{
    int64_t needed_ns = 2 * device->trace.sensor.period_ns;
    return fmax(1 - (double)(run.to_ns - run.from_ns) / (double)needed_ns, 0);
}

static void note_use(struct device_book *book, const struct device_page *device, int rank)
{
    book->role = device->role > book->role ? device->role : book->role;
    book->counts_in_lines |= device->counts_in_lines;
    book->is_missing_in_lines |= device->is_missing_in_lines;
    if (device->role != ROLE_USED)
        return;
    book->has_several_users |= book->result.is_used && book->first_user != rank;
    book->first_user = book->result.is_used ? book->first_user : rank;
    book->result.is_used = true;
}

/* Gives what the device drew in this run. */
static double close_device(struct ledger *ledger, struct device_page *device)
{
    const struct run_page *page = &ledger->page;
    const struct trace *trace = &device->trace;
    struct device_book *book = device->book;
    struct span span = page->span;
    /* The command's share is revised as a run goes on, so that of a part of it is not known. */
    if (page->header.is_excerpt)
        device->command_energy_j = NAN;
    if (page->header.energy_period_ns && trace->own.measured_ns)
        trace_find_edges(trace, page->header.pid, page->header.is_excerpt, &span);
    double energy_j = fmax(trace->own.joules + span.start.joules + span.end.joules, 0);
    double fresh_ratio = fmin((double)trace->fresh.measured_ns / (double)trace->own.measured_ns, 1);
    double shortness_ratio = trace->own.measured_ns ? shortness(device, span) : 0;

    device->start_edge_j = span.start.joules;
    book->sum.joules += trace->fresh.joules;
    book->sum.measured_ns += trace->fresh.measured_ns;
    book->sum.variance_j2 += trace->fresh.variance_j2;
    book->bias_j +=
        (device->doubt_j + device->bridged_j * BRIDGE_DOUBT + energy_j * shortness_ratio) *
        fresh_ratio;
    book->result.bridged_j += device->bridged_j * fresh_ratio;
    book->result.is_unresolved |= shortness_ratio > 0;
    book->lacks_steps |= !page->header.energy_period_ns && trace->fresh.measured_ns;
    book->command_energy_j = add_known(book->command_energy_j, device->command_energy_j);
    if (!isnan(device->command_energy_j))
        book->command_uncertainty_j += device->command_uncertainty_j;
    book->neighbours.has_unknown |= device->has_unknown_neighbour;
    note_use(book, device, page->header.rank);
    coverage_add(&book->spans, &ledger->arena, span);
    return trace->own.measured_ns ? energy_j : NAN;
}

void page_close(struct ledger *ledger, struct run_result *run)
{
    struct run_page *page = &ledger->page;
    ARRAY_EACH(struct device_page, device, &page->devices) {
        ledger->arena.failed |= !wake(page, device);
        if (page->header.energy_period_ns && !page->header.is_excerpt && !run->is_cut_short)
            trace_end_at(&device->trace, page->span.to_ns);
    }
    regions_feed_rest(ledger);
    book_until(ledger, INT64_MAX);
    enum role gpu_role = page_gpu_role(page);
    ARRAY_EACH(struct device_page, device, &page->devices) {
        device->drawn_j = close_device(ledger, device);
        device->counts = device->counts_in_lines && role_counts(device->role, gpu_role);
        if (device->counts)
            run->energy_j = add_known(run->energy_j, device->drawn_j);
        if ((device->counts || device->book->is_within_cpu) && device->command_energy_j >= 0)
            run->command_energy_j =
                add_known(run->command_energy_j, fmin(device->command_energy_j, device->drawn_j));
    }
    if (page->header.energy_period_ns)
        usage_cap_clients(ledger);
    regions_close_page(ledger);
    run->duration_s = seconds_of(page->span.to_ns - page->span.from_ns);
    page->node->gpu_role = gpu_role > page->node->gpu_role ? gpu_role : page->node->gpu_role;
    coverage_add(&page->node->spans, &ledger->arena, page->span);
    struct extremes total = extremes_of_total(page);
    ledger->extremes.min_w = fmin(ledger->extremes.min_w, total.min_w);
    ledger->extremes.peak_w = fmax(ledger->extremes.peak_w, total.peak_w);
}
