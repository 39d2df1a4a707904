#include "cli/bill/bill.h"

#include <string.h>

#include "base/output.h"
#include "formats/write/human.h"

const char *const BILL_BY_NAMES[BY_COUNT] = {"user",      "job",       "pod",
                                             "namespace", "container", "node"};

/* Recordings that follow each other are a little apart, or overlap, as each has read the clock. */
static const int64_t LEAST_GAP_NS = NS_PER_S / 2;
/* Every counter is rounded, so a difference of their sums below this part of the whole is none. */
static const double ROUNDING_RATIO = 1e-5;
static const double LEAST_EXCESS_RATIO = 1e-3;

struct short_text bill_date(int64_t time_ns, bool is_for_program)
{
    /* A log's first sample has an interval of a microsecond, which is not the second before. */
    time_t seconds = (time_t)((time_ns + NS_PER_MS / 2) / NS_PER_S);
    struct tm local = {0};
    char day[32], hour[16];
    localtime_r(&seconds, &local);
    strftime(day, sizeof day, "%Y-%m-%d", &local);
    strftime(hour, sizeof hour, "%H:%M:%S", &local);
    long minutes = labs(local.tm_gmtoff) / 60;
    return short_text(is_for_program ? "%sT%s%c%02ld:%02ld" : "%s %s %c%02ld:%02ld", day, hour,
                      local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

/* To the millisecond, as Prometheus has its times. */
static int64_t period_end_ns(double time_s)
{
    return isnan(time_s) ? 0 : llround(fmin(fmax(time_s, 1), LATEST_MONOTONIC_S) * 1e3) * NS_PER_MS;
}

int bill_set_period(struct bill *bill, double from_s, double to_s)
{
    bill->period = (struct time_range){period_end_ns(from_s), period_end_ns(to_s)};
    if (!bill->period.to_ns || bill->period.from_ns < bill->period.to_ns)
        return EXIT_SUCCESS;
    return REFUSE_WITH(
        "the period from %s to %s is empty; it ends where the time of '--to' begins, "
        "or else now",
        bill_date(bill->period.from_ns, false).text, bill_date(bill->period.to_ns, false).text);
}

static struct bill_row new_row(enum row_kind kind, const char *name)
{
    struct bill_row row = {.kind = kind, .name = name};
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        row.figures[figure] = NAN;
    return row;
}

void bill_row_add(struct bill_row *row, enum figure figure, double amount)
{
    row->figures[figure] = add_known(row->figures[figure], amount);
}

static const char *key_of(const struct holder *holder, enum bill_by by)
{
    const char *keys[BY_COUNT] = {holder->user, holder->job, holder->pod_uid, holder->pod_namespace,
                                  holder->container_id};
    return keys[by];
}

/* NULL until the node has told the name. */
static const char *full_name(struct bill *bill, const struct holder *holder)
{
    bool has_pod = holder->pod_namespace && holder->pod_name;
    if (bill->by == BY_POD && has_pod)
        return arena_format(&bill->arena, "%s/%s", holder->pod_namespace, holder->pod_name);
    if (bill->by == BY_POD || !has_pod || !holder->container_name)
        return arena_copy(&bill->arena,
                          bill->by == BY_POD ? holder->pod_name : holder->container_name);
    return arena_format(&bill->arena, "%s/%s/%s", holder->pod_namespace, holder->pod_name,
                        holder->container_name);
}

struct bill_row *bill_find_holder(struct bill *bill, struct ledger *ledger,
                                  const struct holder *holder)
{
    if (holder->is_overflow) {
        if (!ledger->overflow.name)
            ledger->overflow = new_row(ROW_OVERFLOW, "(others)");
        return &ledger->overflow;
    }
    const char *key = key_of(holder, bill->by);
    if (!key)
        return NULL;
    const char *user = bill->by == BY_JOB ? holder->user : NULL;
    struct bill_row *row = index_get(&ledger->holders, &bill->arena,
                                     user ? TEXT("%.120s\n%.120s", key, user) : key, sizeof *row);
    if (!row)
        return NULL;
    if (!row->name) {
        *row = new_row(ROW_NAMED, arena_copy(&bill->arena, key));
        row->user = arena_copy(&bill->arena, user);
        row->id = bill->by == BY_POD || bill->by == BY_CONTAINER ? row->name : NULL;
    }
    const char *name = row->name == row->id ? full_name(bill, holder) : NULL;
    row->name = name ? name : row->name;
    return row;
}

struct bill_node *bill_find_node(struct bill *bill, struct ledger *ledger, const char *host)
{
    host = host ? host : "unknown";
    struct bill_node *node = index_get(&ledger->nodes, &bill->arena, host, sizeof *node);
    if (node && !node->row.name)
        node->row = new_row(ROW_NAMED, arena_copy(&bill->arena, host));
    return node;
}

void bill_node_cover(struct bill *bill, struct bill_node *node, struct time_range time)
{
    if (time.from_ns < time.to_ns)
        coverage_add(&node->known, &bill->arena,
                     (struct span){.from_ns = time.from_ns, .to_ns = time.to_ns});
}

double bill_row_energy_j(const struct bill_row *row)
{
    return fmax(row->figures[FIGURE_DRAWN_J], row->figures[FIGURE_HELD_J]);
}

double bill_row_unheld_j(const struct bill_row *row)
{
    return bill_row_energy_j(row) - fmax(row->figures[FIGURE_HELD_J], 0);
}

static void add_row_to(struct bill_row *sum, const struct bill_row *row)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        bill_row_add(sum, figure, row->figures[figure]);
}

static void list_row(struct bill *bill, const struct bill_row *row)
{
    ARENA_APPEND(&bill->arena, &bill->rows, &row);
}

/* A series stays for some minutes after its holder has gone, and so into the next period. */
static bool has_used_anything(const struct bill_row *row)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (row->figures[figure] > 0)
            return true;
    }
    return false;
}

static int compare_rows(const void *first, const void *second)
{
    const struct bill_row *a = *(const struct bill_row *const *)first;
    const struct bill_row *b = *(const struct bill_row *const *)second;
    int order = ORDER_OF(a->kind, b->kind);
    if (!order)
        order = ORDER_OF(fmax(bill_row_energy_j(b), -1), fmax(bill_row_energy_j(a), -1));
    return order ? order : text_compare_naturally(a->name, b->name);
}

void bill_add_note(struct bill *bill, const char *note)
{
    text_list_add(&bill->notes, &bill->arena, note);
}

/* Sharers each have the whole time, so the rest of it does not follow from the rows. */
static void list_unknown(struct bill *bill, const struct bill_row *listed)
{
    const char *by = BILL_BY_NAMES[bill->by];
    const char *name =
        bill->by == BY_USER ? "(unknown)" : arena_format(&bill->arena, "(no %s)", by);
    bill->unknown = new_row(ROW_UNKNOWN, name);
    double *rest = bill->unknown.figures;
    for (enum figure figure = 0; figure < HOLDER_FIGURE_COUNT; figure++) {
        double whole = bill->total.figures[figure], part = fmax(listed->figures[figure], 0);
        rest[figure] = whole - part <= ROUNDING_RATIO * whole ? 0 : whole - part;
    }
    if (bill->rows.count)
        rest[FIGURE_HELD_S] = NAN;
    if (has_used_anything(&bill->unknown))
        list_row(bill, &bill->unknown);
}

static void list_holders(struct bill *bill, const struct ledger *ledger)
{
    INDEX_EACH(const struct bill_row, row, &ledger->holders) {
        if (has_used_anything(row))
            list_row(bill, row);
    }
    if (has_used_anything(&ledger->overflow))
        list_row(bill, &ledger->overflow);
    struct bill_row listed = new_row(ROW_TOTAL, NULL);
    ARRAY_EACH(const struct bill_row *const, row, &bill->rows)
        add_row_to(&listed, *row);
    list_unknown(bill, &listed);
    bill->unheld = new_row(ROW_UNHELD, "(not held)");
    bill->unheld.figures[FIGURE_DRAWN_J] = bill_row_unheld_j(&bill->total);
    if (has_used_anything(&bill->unheld))
        list_row(bill, &bill->unheld);
    double held_j = bill->total.figures[FIGURE_HELD_J];
    double excess_j = listed.figures[FIGURE_HELD_J] - held_j;
    if (excess_j > LEAST_EXCESS_RATIO * held_j)
        bill_add_note(bill,
                      TEXT("The rows have %s more than the nodes, some of whose data is missing.",
                           human_joules(excess_j).text));
}

static void close_period(struct bill *bill, const struct ledger *ledger)
{
    struct time_range data = {INT64_MAX, 0};
    INDEX_EACH(const struct bill_node, node, &ledger->nodes) {
        ARRAY_EACH(const struct span, span, &node->known)
            data = (struct time_range){min_ns(data.from_ns, span->from_ns),
                                       max_ns(data.to_ns, span->to_ns)};
    }
    if (!bill->period.from_ns)
        bill->period.from_ns = min_ns(data.from_ns, data.to_ns);
    if (!bill->period.to_ns)
        bill->period.to_ns = data.to_ns;
}

static void add_gap(struct bill *bill, const struct bill_node *node, int64_t from_ns, int64_t to_ns)
{
    to_ns = min_ns(to_ns, bill->now_ns ? bill->now_ns : bill->period.to_ns);
    if (to_ns - from_ns < LEAST_GAP_NS)
        return;
    ARENA_APPEND(&bill->arena, &bill->gaps, &(struct bill_gap){node->row.name, {from_ns, to_ns}});
    bill->gap_s += seconds_of(to_ns - from_ns);
}

static void list_gaps(struct bill *bill, const struct bill_node *node)
{
    int64_t known_ns = bill->period.from_ns;
    ARRAY_EACH(const struct span, span, &node->known) {
        add_gap(bill, node, known_ns, span->from_ns);
        known_ns = max_ns(known_ns, span->to_ns);
    }
    add_gap(bill, node, known_ns, INT64_MAX);
}

static int compare_gaps(const void *first, const void *second)
{
    const struct bill_gap *a = first, *b = second;
    int order = ORDER_OF(b->time.to_ns - b->time.from_ns, a->time.to_ns - a->time.from_ns);
    if (!order)
        order = ORDER_OF(a->time.from_ns, b->time.from_ns);
    return order ? order : text_compare_naturally(a->node, b->node);
}

static void note_shared_rails(struct bill *bill, const struct ledger *ledger, bool is_cpu)
{
    size_t count = 0;
    INDEX_EACH(const struct bill_node, node, &ledger->nodes)
        count += is_cpu ? node->has_cpu_on_rail : node->has_soc_on_rail;
    if (count)
        bill_add_note(
            bill,
            TEXT("Nodes with one rail for the GPU and the %s, whose energy here is of both: %zu.",
                 is_cpu ? "CPU" : "rest of the SoC", count));
}

static void add_notes(struct bill *bill, const struct ledger *ledger)
{
    double unmeasured_s = bill->total.figures[FIGURE_UNMEASURED_S];
    if (bill->now_ns)
        bill_add_note(bill, "The period has not ended.");
    if (!bill->is_simulated && bill->simulated.nodes.count)
        bill_add_note(bill,
                      TEXT("Simulated nodes are left out: %zu.", bill->simulated.nodes.count));
    if (unmeasured_s > 0)
        bill_add_note(bill,
                      TEXT("GPUs gave no reading of power for %s in all, so energy may be missing.",
                           human_seconds(unmeasured_s).text));
    note_shared_rails(bill, ledger, true);
    note_shared_rails(bill, ledger, false);
    if (ledger->early_s > 0)
        bill_add_note(bill,
                      TEXT("Scrapes were missed at the start, so this bill has %s of nodes' time "
                           "before it, which the bill before lacks.",
                           human_seconds(ledger->early_s).text));
    if (ledger->undated_j > 0)
        bill_add_note(bill,
                      TEXT("Left out is %s from before the nodes' first scrapes that Prometheus "
                           "has, as some of it is older than the period.",
                           human_joules(ledger->undated_j).text));
}

static bool has_data(const struct ledger *ledger)
{
    INDEX_EACH(const struct bill_node, node, &ledger->nodes) {
        if (node->known.count || has_used_anything(&node->row))
            return true;
    }
    return false;
}

void bill_finish(struct bill *bill)
{
    bill->is_simulated = !has_data(&bill->real);
    const struct ledger *ledger = bill_ledger(bill, bill->is_simulated);
    if (bill->arena.failed || !has_data(ledger))
        return;
    close_period(bill, ledger);
    bill->node_count = ledger->nodes.count;
    bill->total = new_row(ROW_TOTAL, "Total");
    INDEX_EACH(const struct bill_node, node, &ledger->nodes) {
        add_row_to(&bill->total, &node->row);
        list_gaps(bill, node);
        if (bill->by == BY_NODE)
            list_row(bill, &node->row);
    }
    add_notes(bill, ledger);
    if (bill->by != BY_NODE)
        list_holders(bill, ledger);
    if (bill->arena.failed)
        return;
    ARRAY_SORT(&bill->rows, compare_rows);
    ARRAY_SORT(&bill->gaps, compare_gaps);
}

void bill_release(struct bill *bill)
{
    for (int is_simulated = 0; is_simulated < 2; is_simulated++) {
        index_release(&bill_ledger(bill, is_simulated)->holders);
        index_release(&bill_ledger(bill, is_simulated)->nodes);
    }
    arena_release(&bill->arena);
}
