/*
 * Energy belongs to the period in which it was first scraped. So periods add up, and a bill stays
 * the same whenever it is made. Only the highest value of a series matters, so it does no harm to
 * see one twice, or from two servers.
 */
#include "cli/bill/counters.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "cli/bill/starts.h"

#define DAY_NS (86400 * NS_PER_S)

static const int64_t LONGEST_PERIOD_NS = 3660 * DAY_NS;
static const int64_t FIRST_REACH_NS = 2 * LONGEST_SCRAPE_INTERVAL_NS;
/* A chunk of time grows while it has few series and is answered quickly. */
static const int64_t LONGEST_CHUNK_NS = 8 * DAY_NS;
static const size_t FEW_SERIES = 50000;
static const int64_t QUICK_NS = 20 * NS_PER_S;

static const char *const FIGURE_METRICS[FIGURE_COUNT] = {
    "held_energy_joules_total", "wasted_energy_joules_total", "gpu_held_seconds_total",
    "busy_seconds_total",       "gpu_energy_joules_total",    "unmeasured_seconds_total"};

static const struct {
    const char *prefix;
    const char *key;
    const char *names;
} HOLDER_SERIES[BY_COUNT] = {
    [BY_USER] = {"user", "user", ""},
    [BY_JOB] = {"job", "slurm_job", ""},
    [BY_POD] = {"pod", "pod_uid", ", pod_namespace, pod_name"},
    [BY_NAMESPACE] = {"pod", "pod_uid", ", pod_namespace, pod_name"},
    [BY_CONTAINER] = {"container", "container_id", ", pod_namespace, pod_name, container_name"},
};

/* The counters of one holder, from one `since` on. */
struct holder_series {
    struct serve_start *start;
    struct bill_row *row; /* NULL for a holder without such a name */
    unsigned chunk;       /* the latest in which it was seen */
    struct counters counters;
};

/* Such counters at one of their node's addresses. */
struct holder_link {
    struct holder_series *series;
};

enum pass {
    PASS_BEFORE, /* the last scrape before the period */
    PASS_FIRST,  /* the first within it, where there is none before */
    PASS_WITHIN
};

struct tally {
    struct roster roster;
    struct index series;
    struct arena series_arena;
    struct index links; /* of the time that is being scanned */
    struct arena links_arena;
    struct buffer instances; /* a matcher for those */
    struct buffer key;
    enum pass pass;
    enum figure figure;
    unsigned chunk;
};

/* Gives what the value adds to the period. Before that, it only sets where counting begins. */
static double count_value(const struct tally *tally, struct counters *counters, double value)
{
    double *counted = &counters->counted[tally->figure], growth = fmax(value - *counted, 0);
    if (tally->pass != PASS_FIRST || !(counters->seen_bits >> tally->figure & 1))
        *counted += growth;
    counters->seen_bits |= 1U << tally->figure;
    return tally->pass == PASS_WITHIN ? growth : NAN;
}

static bool take_node_value(void *context, const struct label *labels, double value)
{
    struct tally *tally = context;
    struct serve_start *start = roster_start_of(&tally->roster, labels, value);
    if (start)
        bill_row_add(&start->node->row, tally->figure, count_value(tally, &start->counters, value));
    return true;
}

/* Tells a holder's counters from the others of a start or of an address. */
static const char *key_within(struct tally *tally, const struct label *labels, const char *within)
{
    const char *names[] = {within,     "since",
                           "overflow", HOLDER_SERIES[tally->roster.bill->by].key,
                           "pod_name", "container_name"};
    buffer_clear(&tally->key);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = prometheus_label(labels, names[i]);
        buffer_add(&tally->key, text ? text : "");
        buffer_add(&tally->key, "\n");
    }
    tally->roster.bill->arena.failed |= tally->key.failed;
    return buffer_text(&tally->key);
}

static struct holder holder_of(const struct label *labels)
{
    return (struct holder){
        prometheus_label(labels, "user"),           prometheus_label(labels, "slurm_job"),
        prometheus_label(labels, "pod_uid"),        prometheus_label(labels, "pod_namespace"),
        prometheus_label(labels, "pod_name"),       prometheus_label(labels, "container_id"),
        prometheus_label(labels, "container_name"), prometheus_label(labels, "overflow") != NULL};
}

static bool began_after_base(const struct serve_start *start, const struct label *labels)
{
    double since_s = calendar_parse_s(prometheus_label(labels, "since"));
    return since_s > seconds_of(start->since_ns) + start->first_s;
}

/* A dot stands for what would need escaping. A series that matches too many has no link. */
static void match_instance(struct tally *tally, const char *instance)
{
    if (!instance || index_find(&tally->links, instance))
        return;
    index_add(&tally->links, &tally->links_arena, instance, 1);
    for (const char *letter = instance; *letter; letter++) {
        if (isalnum((unsigned char)*letter))
            buffer_add_bytes(&tally->instances, letter, 1);
        else
            buffer_add(&tally->instances, *letter & 0x80 ? ".?" : ".");
    }
    buffer_add(&tally->instances, "|");
}

static bool take_link(void *context, const struct label *labels, double value)
{
    struct tally *tally = context;
    struct bill *bill = tally->roster.bill;
    struct serve_start *start = roster_start_of(&tally->roster, labels, value);
    if (!start || (tally->pass == PASS_FIRST && began_after_base(start, labels)))
        return true;
    struct holder_series *series = index_get(&tally->series, &tally->series_arena,
                                             key_within(tally, labels, "serve_id"), sizeof *series);
    struct holder_link *link = index_get(&tally->links, &tally->links_arena,
                                         key_within(tally, labels, "instance"), sizeof *link);
    if (!series || !link)
        return false;
    link->series = series;
    struct holder holder = holder_of(labels);
    if (!series->row || holder.user)
        series->row = bill_find_holder(bill, start->ledger, &holder);
    series->start = start;
    series->chunk = start->chunk = tally->chunk;
    match_instance(tally, prometheus_label(labels, "instance"));
    return !bill->arena.failed && !tally->links_arena.failed;
}

static bool take_holder_value(void *context, const struct label *labels, double value)
{
    struct tally *tally = context;
    struct holder_link *link = index_find(&tally->links, key_within(tally, labels, "instance"));
    if (!link || !is_count(value))
        return true;
    double growth = count_value(tally, &link->series->counters, value);
    if (link->series->row)
        bill_row_add(link->series->row, tally->figure, growth);
    return true;
}

/* A holder's counters do not say which start they are of. `scan` has the starts' matchers. */
static void scan_holders(struct tally *tally, struct scan scan)
{
    struct scanner *scanner = &tally->roster.scanner;
    enum bill_by by = tally->roster.bill->by;
    const char *prefix = HOLDER_SERIES[by].prefix;
    struct short_text labels = short_text("instance, since, overflow, %s%s", HOLDER_SERIES[by].key,
                                          HOLDER_SERIES[by].names);
    const char *matchers =
        arena_format(&tally->links_arena, "group=\"%s\",%s", prefix, scan.matchers);
    buffer_clear(&tally->instances);
    buffer_add(&tally->instances, "instance=~\"");
    scanner_scan(scanner,
                 (struct scan){"ergtop_counters_info", TEXT("serve_id, user, %s", labels.text),
                               matchers, scan.time, .take = take_link, tally});
    buffer_add(&tally->instances, "\"");
    tally->roster.bill->arena.failed |= tally->instances.failed || tally->links_arena.failed;
    matchers = tally->pass == PASS_WITHIN ? NULL : buffer_text(&tally->instances);
    for (tally->figure = 0; tally->links.count && tally->figure < HOLDER_FIGURE_COUNT;
         tally->figure++)
        scanner_scan(scanner,
                     (struct scan){TEXT("ergtop_%s_%s", prefix, FIGURE_METRICS[tally->figure]),
                                   labels.text, matchers, scan.time, scan.wants_lowest,
                                   take_holder_value, tally});
    index_release(&tally->links);
    arena_release(&tally->links_arena);
}

static void scan_counters(struct tally *tally, struct time_range time, const char *matchers)
{
    struct scan scan = {
        NULL, "serve_id", matchers, time, tally->pass == PASS_FIRST, take_node_value, tally};
    for (tally->figure = 0; tally->figure < FIGURE_COUNT; tally->figure++) {
        struct short_text metric = short_text("ergtop_all_%s", FIGURE_METRICS[tally->figure]);
        scan.metric = metric.text;
        scanner_scan(&tally->roster.scanner, scan);
    }
    if (tally->roster.bill->by != BY_NODE)
        scan_holders(tally, scan);
}

static bool take_base(void *context, const struct label *labels, double sampled_s)
{
    struct tally *tally = context;
    struct serve_start *start = roster_start_of(&tally->roster, labels, sampled_s);
    if (start && !start->is_cut && sampled_s <= start->last_s) {
        start->first_s = fmax(start->first_s, sampled_s);
        start->has_base = true;
        start->is_cut = tally->pass == PASS_FIRST;
    }
    return true;
}

/* Those that began shortly before the period, and were first scraped in it, count from 0. */
static serve_starts list_baseless(const struct tally *tally, int64_t before_ns)
{
    serve_starts baseless = {0};
    ARRAY_EACH(struct serve_start *const, start, &tally->roster.starts) {
        bool is_whole = tally->pass == PASS_FIRST && (*start)->follows_another;
        if (!(*start)->has_base && (*start)->since_ns < before_ns && !is_whole &&
            !ARRAY_APPEND(&baseless, start))
            tally->roster.bill->arena.failed = true;
    }
    return baseless;
}

/* Gives whether there are any. */
static bool match_starts(struct buffer *out, const serve_starts *starts, bool has_base)
{
    buffer_clear(out);
    ARRAY_EACH(struct serve_start *const, start, starts) {
        if ((*start)->has_base == has_base)
            buffer_format(out, "%s%s", out->length ? "|" : "serve_id=~\"", (*start)->id);
    }
    if (out->length)
        buffer_add(out, "\"");
    return out->length;
}

/* For the starts that began before then. Gives whether there were any. */
static bool look_for_bases(struct tally *tally, struct time_range time, int64_t before_ns)
{
    serve_starts baseless = list_baseless(tally, before_ns);
    struct buffer matchers = {0};
    if (match_starts(&matchers, &baseless, false))
        scanner_scan(&tally->roster.scanner,
                     (struct scan){SAMPLED_METRIC, "serve_id", matchers.bytes, time,
                                   tally->pass == PASS_FIRST, take_base, tally});
    if (match_starts(&matchers, &baseless, true))
        scan_counters(tally, time, matchers.bytes);
    tally->roster.bill->arena.failed |= matchers.failed;
    buffer_release(&matchers);
    free(baseless.items);
    return baseless.count && !tally->roster.scanner.has_failed;
}

/* After an outage the last scrape can be anywhere, back to the start itself. */
static void find_bases_before(struct tally *tally)
{
    tally->pass = PASS_BEFORE;
    int64_t to_ns = tally->roster.bill->period.from_ns, before_ns = INT64_MAX;
    for (int64_t reach_ns = FIRST_REACH_NS; to_ns > NS_PER_S; reach_ns *= 2) {
        struct time_range time = {max_ns(to_ns - reach_ns, 0), to_ns};
        if (!look_for_bases(tally, time, before_ns))
            return;
        before_ns = to_ns = time.from_ns;
    }
}

/* Prometheus may have deleted the scrapes before, and then an earlier bill has had that energy. */
static void find_bases_within(struct tally *tally)
{
    struct time_range period = tally->roster.bill->period, time = {.to_ns = period.from_ns};
    tally->pass = PASS_FIRST;
    for (int64_t reach_ns = FIRST_REACH_NS; time.to_ns < period.to_ns;
         reach_ns = min_ns(2 * reach_ns, DAY_NS)) {
        time = (struct time_range){time.to_ns, min_ns(time.to_ns + reach_ns, period.to_ns)};
        if (!look_for_bases(tally, time, period.from_ns - LONGEST_SCRAPE_INTERVAL_NS))
            break;
    }
    ARRAY_EACH(struct serve_start *const, start, &tally->roster.starts) {
        if ((*start)->is_cut)
            (*start)->ledger->undated_j += (*start)->counters.counted[FIGURE_DRAWN_J];
    }
}

/* A series that was not in its node's scrapes has ended for good, so memory need not grow. */
static void forget_ended_series(struct tally *tally)
{
    struct index kept = {0};
    struct arena arena = {0};
    for (size_t i = 0; i < tally->series.slot_count; i++) {
        const struct index_slot *slot = &tally->series.slots[i];
        const struct holder_series *series = slot->value;
        if (!series || series->chunk < series->start->chunk)
            continue;
        struct holder_series *copy = index_add(&kept, &arena, slot->key, sizeof *copy);
        if (copy)
            *copy = *series;
    }
    index_release(&tally->series);
    arena_release(&tally->series_arena);
    tally->series = kept;
    tally->series_arena = arena;
    tally->roster.bill->arena.failed |= arena.failed;
}

/* The cursor goes back, so that a message takes the line's place. */
static void show_progress(struct time_range period, int64_t done_ns)
{
    double ratio = (double)(done_ns - period.from_ns) / (double)(period.to_ns - period.from_ns);
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "%-24s\r", ratio < 1 ? TEXT("ergtop: counted %.0f%%", 100 * ratio) : "");
}

static void count_period(struct tally *tally)
{
    struct time_range period = tally->roster.bill->period, time = {.to_ns = period.from_ns};
    tally->pass = PASS_WITHIN;
    for (int64_t chunk_ns = DAY_NS;
         time.to_ns < period.to_ns && !tally->roster.scanner.has_failed;) {
        int64_t began_ns = clock_monotonic_ns();
        bool is_last = period.to_ns - time.to_ns < chunk_ns * 3 / 2;
        time = (struct time_range){time.to_ns, is_last ? period.to_ns : time.to_ns + chunk_ns};
        tally->chunk++;
        scan_counters(tally, time, "serve_id!=\"\"");
        if (tally->series.count < FEW_SERIES && clock_monotonic_ns() - began_ns < QUICK_NS)
            chunk_ns = min_ns(2 * chunk_ns, LONGEST_CHUNK_NS);
        forget_ended_series(tally);
        show_progress(period, time.to_ns);
    }
}

static bool take_now(void *now_s, const struct label *labels, double value)
{
    (void)labels;
    *(double *)now_s = value;
    return true;
}

static double instant_s(struct time_bound bound, double now_s)
{
    return bound.is_wall ? bound.seconds : now_s - bound.seconds;
}

/* Scrapes are dated by Prometheus's clock, so that one tells what "now" is. */
static int set_period(struct roster *roster, const struct options *options)
{
    struct bill *bill = roster->bill;
    double now_s = NAN;
    scanner_ask(&roster->scanner, "vector(time())", (struct scan){.take = take_now, &now_s});
    if (roster->scanner.has_failed)
        return EXIT_FAILURE;
    if (!(now_s > 0 && now_s < LATEST_MONOTONIC_S))
        return FAIL_WITH("%s does not tell the time", prometheus_name(roster->scanner.client));
    int status =
        bill_set_period(bill, instant_s(options->from, now_s), instant_s(options->to, now_s));
    if (status)
        return status;
    if (bill->period.to_ns - bill->period.from_ns > LONGEST_PERIOD_NS)
        return REFUSE_WITH("a bill from Prometheus can be for at most ten years");
    bill->now_ns = ns_of(now_s) + NS_PER_MS < bill->period.to_ns ? ns_of(now_s) : 0;
    return EXIT_SUCCESS;
}

static int explain_no_starts(const struct roster *roster)
{
    const struct bill *bill = roster->bill;
    const char *cause = "check that it scrapes 'ergtop serve', and how long it keeps data";
    if (bill->now_ns && bill->now_ns <= bill->period.from_ns)
        cause = "that is in the future";
    else if (roster->old_node_count)
        cause = "the nodes need a newer ergtop, or the series ergtop_all_* are dropped";
    else if (roster->scanner.match)
        cause = "check --match, and how long it keeps data";
    return FAIL_WITH("%s has no counters for a bill from %s to %s; %s",
                     prometheus_name(roster->scanner.client),
                     bill_date(bill->period.from_ns, false).text,
                     bill_date(bill->period.to_ns, false).text, cause);
}

static int count(struct tally *tally, const struct options *options)
{
    struct roster *roster = &tally->roster;
    int status = set_period(roster, options);
    if (status)
        return status;
    roster_fill(roster);
    if (roster->scanner.has_failed)
        return EXIT_FAILURE;
    if (roster->bill->arena.failed)
        return FAIL_WITH("%s", strerror(ENOMEM));
    if (!roster->starts.count)
        return explain_no_starts(roster);
    find_bases_before(tally);
    find_bases_within(tally);
    if (roster->scanner.has_failed || !roster_cover_nodes(roster))
        return EXIT_FAILURE;
    count_period(tally);
    return roster->scanner.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int bill_add_counters(struct bill *bill, const struct options *options)
{
    struct buffer error = {0};
    struct tally tally = {
        .roster = {.bill = bill,
                   {.client = prometheus_open(options->prometheus, options->token_file, &error),
                    prometheus_bare_match(options->match, &bill->arena)}}};
    int status =
        tally.roster.scanner.client ? count(&tally, options) : FAIL_WITH("%s", buffer_text(&error));
    buffer_release(&error);
    buffer_release(&tally.key);
    buffer_release(&tally.instances);
    index_release(&tally.series);
    arena_release(&tally.series_arena);
    roster_release(&tally.roster);
    return status;
}
