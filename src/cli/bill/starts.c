#include "cli/bill/starts.h"

#include <string.h>

#include "base/calendar.h"
#include "base/output.h"

/* An update may start the next `serve` just before it ends the one that runs. */
static const int64_t LONGEST_OVERLAP_NS = 60 * NS_PER_S;

struct serve_start *roster_start_of(const struct roster *roster, const struct label *labels,
                                    double value)
{
    const char *id = prometheus_label(labels, "serve_id");
    return id && is_count(value) ? index_find(&roster->by_id, id) : NULL;
}

static struct serve_start *add_start(struct roster *roster, const struct label *labels)
{
    struct bill *bill = roster->bill;
    struct arena *arena = &bill->arena;
    const char *id = prometheus_label(labels, "serve_id");
    double since_s = calendar_parse_s(prometheus_label(labels, "since"));
    /* The id goes into queries. */
    if (!id || id[strspn(id, "0123456789abcdef")] || !(fabs(since_s) < LATEST_MONOTONIC_S))
        return NULL;
    struct serve_start *start = index_get(&roster->by_id, arena, id, sizeof *start);
    if (!start || start->id || !ARENA_APPEND(arena, &roster->starts, &start))
        return start;
    *start =
        (struct serve_start){.id = arena_copy(arena, id),
                             .gpus_id = arena_copy(arena, prometheus_label(labels, "gpus_id")),
                             .host = arena_copy(arena, prometheus_label(labels, "host")),
                             .ledger = bill_ledger(bill, prometheus_label(labels, "simulated")),
                             .since_ns = ns_of(since_s)};
    return start;
}

/* Gives false if it was known. */
static bool note_instance(struct roster *roster, const struct label *labels)
{
    const char *instance = prometheus_label(labels, "instance");
    return instance && !index_find(&roster->instances, instance) &&
           index_add(&roster->instances, &roster->bill->arena, instance, 1);
}

static bool take_start(void *context, const struct label *labels, double sampled_s)
{
    struct roster *roster = context;
    struct serve_start *start = add_start(roster, labels);
    const char *instance = prometheus_label(labels, "instance");
    if (!start)
        return !roster->bill->arena.failed;
    if (sampled_s < LATEST_MONOTONIC_S)
        start->last_s = fmax(start->last_s, sampled_s);
    /* Of a node's several addresses, each bill shows the same. */
    if (!start->instance || (instance && strcmp(instance, start->instance) < 0))
        start->instance = arena_copy(&roster->bill->arena, instance ? instance : "unknown");
    note_instance(roster, labels);
    return !roster->bill->arena.failed;
}

/* Nothing tells whether such a node is simulated, so it is named in either bill. */
static bool take_node_without_data(void *context, const struct label *labels, double value)
{
    (void)value;
    struct roster *roster = context;
    struct bill *bill = roster->bill;
    const char *host = prometheus_label(labels, "host");
    if (note_instance(roster, labels)) {
        roster->old_node_count += host != NULL;
        bill_find_node(bill, bill_ledger(bill, !bill->real.nodes.count),
                       host ? host : prometheus_label(labels, "instance"));
    }
    return !bill->arena.failed;
}

/* Prometheus's job for `serve` is known by the targets that answer. */
static void find_dead_targets(struct roster *roster, int64_t end_ns)
{
    const char *match = roster->scanner.match ? roster->scanner.match : "";
    struct buffer query = {0};
    buffer_format(&query, "count by (instance) (up{%s} == 0 and on (job) ergtop_node_info)", match);
    scanner_ask(&roster->scanner, buffer_text(&query),
                (struct scan){.time.to_ns = end_ns, .take = take_node_without_data, roster});
    buffer_release(&query);
}

static bool take_live_at_from(void *roster, const struct label *labels, double value)
{
    struct serve_start *start = roster_start_of(roster, labels, value);
    if (start)
        start->is_live_at_from = true;
    return true;
}

static bool take_live_at_to(void *roster, const struct label *labels, double value)
{
    struct serve_start *start = roster_start_of(roster, labels, value);
    if (start)
        start->is_live_at_to = true;
    return true;
}

static bool take_shared_rail(void *context, const struct label *labels, double value)
{
    (void)value;
    struct roster *roster = context;
    bool is_soc = text_equal(prometheus_label(labels, "covers"), "soc");
    ARRAY_EACH(struct serve_start *const, start, &roster->starts) {
        if (!(*start)->node ||
            !text_equal((*start)->instance, prometheus_label(labels, "instance")))
            continue;
        (*start)->node->has_soc_on_rail |= is_soc;
        (*start)->node->has_cpu_on_rail |= !is_soc;
    }
    return true;
}

/* By the node's own clock. */
static struct time_range time_of(const struct serve_start *start)
{
    return (struct time_range){start->since_ns + ns_of(start->first_s),
                               start->since_ns + ns_of(start->last_s)};
}

static bool overlap(struct time_range earlier, struct time_range later)
{
    int64_t shorter_ns = min_ns(earlier.to_ns - earlier.from_ns, later.to_ns - later.from_ns);
    return min_ns(earlier.to_ns, later.to_ns) - later.from_ns >
           min_ns(max_ns(shorter_ns / 2, NS_PER_S), LONGEST_OVERLAP_NS);
}

static int compare_starts(const void *first, const void *second)
{
    const struct serve_start *a = *(struct serve_start *const *)first;
    const struct serve_start *b = *(struct serve_start *const *)second;
    int order = strcmp(a->key ? a->key : "", b->key ? b->key : "");
    return order ? order : ORDER_OF(time_of(a).from_ns, time_of(b).from_ns);
}

/* Gives each start a rival: an earlier one with its key that was still running. */
static void find_rivals(struct roster *roster)
{
    ARRAY_SORT(&roster->starts, compare_starts);
    const struct serve_start *latest = NULL; /* to end, of those so far with this key */
    ARRAY_EACH(struct serve_start *const, each, &roster->starts) {
        struct serve_start *start = *each;
        if (latest && (!start->key || !text_equal(start->key, latest->key)))
            latest = NULL;
        start->rival = latest && overlap(time_of(latest), time_of(start)) ? latest : NULL;
        if (!latest || time_of(start).to_ns > time_of(latest).to_ns)
            latest = start;
    }
}

/* A node keeps its name when its address changes. Nodes that share a name need the address too. */
static void name_nodes(struct roster *roster)
{
    struct arena *arena = &roster->bill->arena;
    struct index shared = {0};
    ARRAY_EACH(struct serve_start *const, start, &roster->starts)
        (*start)->key = (*start)->host
                            ? arena_format(arena, "%d %s", (*start)->ledger == &roster->bill->real,
                                           (*start)->host)
                            : NULL;
    find_rivals(roster);
    ARRAY_EACH(struct serve_start *const, start, &roster->starts) {
        if ((*start)->rival)
            index_get(&shared, arena, (*start)->key, 1);
    }
    ARRAY_EACH(struct serve_start *const, each, &roster->starts) {
        struct serve_start *start = *each;
        const char *name = start->key ? start->host : start->instance;
        if (start->key && index_find(&shared, start->key))
            name = arena_format(arena, "%s (%s)", start->host, start->instance);
        size_t known_count = start->ledger->nodes.count;
        start->node = bill_find_node(roster->bill, start->ledger, name);
        start->follows_another =
            start->key && !start->rival && start->ledger->nodes.count == known_count;
    }
    index_release(&shared);
}

static bool check_apart(struct roster *roster)
{
    ARRAY_EACH(struct serve_start *const, start, &roster->starts)
        (*start)->key = (*start)->gpus_id;
    find_rivals(roster);
    ARRAY_EACH(struct serve_start *const, each, &roster->starts) {
        const struct serve_start *start = *each;
        if (!start->rival)
            continue;
        print_error("two processes of 'serve' counted the GPUs of %s from %s on, at %s and at %s; "
                    "leave one out with --match 'serve_id!=\"%s\"'",
                    start->node->row.name, bill_date(time_of(start).from_ns, false).text,
                    start->rival->instance, start->instance, start->id);
        return false;
    }
    return true;
}

static bool take_any(void *is_found, const struct label *labels, double value)
{
    (void)labels, (void)value;
    *(bool *)is_found = true;
    return true;
}

/* A label such as `host` has chosen the starts, but their counters do not have it. */
static void drop_match_unless_of_targets(struct scanner *scanner, struct time_range period)
{
    bool is_of_targets = false;
    if (scanner->match)
        scanner_scan(scanner, (struct scan){"ergtop_samples_total", "job", .time = period,
                                            .take = take_any, &is_of_targets});
    if (!is_of_targets)
        scanner->match = NULL;
}

void roster_fill(struct roster *roster)
{
    struct scanner *scanner = &roster->scanner;
    struct time_range period = roster->bill->period;
    int64_t from_ns = period.from_ns,
            to_ns = roster->bill->now_ns ? roster->bill->now_ns : period.to_ns;
    scanner_scan(scanner, (struct scan){SAMPLED_METRIC,
                                        "serve_id, since, host, simulated, gpus_id, instance",
                                        .time = period, .take = take_start, roster});
    if (roster->bill->arena.failed)
        return;
    name_nodes(roster);
    scanner_scan(scanner, (struct scan){"ergtop_node_info", "host, instance", .time = period,
                                        .take = take_node_without_data, roster});
    find_dead_targets(roster, to_ns);
    scanner_scan(scanner, (struct scan){SAMPLED_METRIC, "serve_id", .time = {from_ns, from_ns},
                                        .take = take_live_at_from, roster});
    scanner_scan(scanner, (struct scan){SAMPLED_METRIC, "serve_id", .time = {to_ns, to_ns},
                                        .take = take_live_at_to, roster});
    if (!roster->starts.count)
        return;
    drop_match_unless_of_targets(scanner, period);
    scanner_scan(scanner, (struct scan){"ergtop_device_info", "instance, covers",
                                        "kind=\"gpu\",part_of=\"\",covers=~\"soc|cpu.*\"", period,
                                        .take = take_shared_rail, roster});
}

/* What follows the period's last scrape is in the next bill, and so is no loss. */
bool roster_cover_nodes(struct roster *roster)
{
    struct bill *bill = roster->bill;
    ARRAY_EACH(struct serve_start *const, each, &roster->starts) {
        const struct serve_start *start = *each;
        struct time_range time = time_of(start);
        int64_t early_ns = bill->period.from_ns - time.from_ns;
        if (!start->is_live_at_from && !start->follows_another &&
            early_ns > LONGEST_SCRAPE_INTERVAL_NS)
            start->ledger->early_s += seconds_of(early_ns);
        if (start->is_live_at_from)
            time.from_ns = bill->period.from_ns;
        if (start->is_live_at_to)
            time.to_ns = max_ns(time.to_ns, bill->now_ns ? bill->now_ns : bill->period.to_ns);
        bill_node_cover(bill, start->node, time);
    }
    return check_apart(roster);
}

void roster_release(struct roster *roster)
{
    index_release(&roster->by_id);
    index_release(&roster->instances);
    prometheus_close(roster->scanner.client);
}
