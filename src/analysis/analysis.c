/* Which run and which machine a line belongs to. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/internal.h"
#include "base/calendar.h"

/* Without a boot id, two lines are of one boot if they agree this well on when that was. */
static const double SAME_BOOT_S = 20;
static const size_t MOST_LOSSES = 100;

struct ledger *ledger_new(bool lists_usage)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (ledger) {
        ledger->lists_usage = lists_usage;
        ledger->extremes = (struct extremes){NAN, NAN};
        ledger->page.header.rank = ledger->result.exit_status = -1;
    }
    return ledger;
}

static void clear_page(struct ledger *ledger)
{
    struct run_page *page = &ledger->page;
    regions_clear_page(page);
    ARRAY_EACH(struct device_page, device, &page->devices)
        trace_release(&device->trace);
    free(page->devices.items);
    free(page->live.items);
    *page = (struct run_page){.header = {.file = page->header.file, .rank = -1}};
    usage_end_run(&ledger->usage);
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    clear_page(ledger);
    usage_release(&ledger->usage);
    index_release(&ledger->hosts);
    index_release(&ledger->devices);
    index_release(&ledger->runs);
    index_release(&ledger->rank_counts);
    index_release(&ledger->regions.by_path);
    arena_release(&ledger->arena);
    free(ledger);
}

const char *ledger_key(struct ledger *ledger, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(ledger->key, sizeof ledger->key, format, arguments);
    va_end(arguments);
    return ledger->key;
}

static void add_word(struct ledger *ledger, result_words *words, const char *word)
{
    const char *copy = arena_copy(&ledger->arena, word);
    const char **added = copy ? ARENA_PUSH(&ledger->arena, words) : NULL;
    if (added)
        *added = copy;
}

void ledger_note_loss(struct ledger *ledger, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ARRAY_EACH(const char *const, known, &ledger->result.losses) {
        if (text_equal(*known, text))
            return;
    }
    if (ledger->result.losses.count < MOST_LOSSES)
        add_word(ledger, &ledger->result.losses, text);
}

const result_words *ledger_losses(const struct ledger *ledger)
{
    return &ledger->result.losses;
}

void ledger_begin_run(struct ledger *ledger, const struct run_header *header)
{
    struct arena *arena = &ledger->arena;
    struct result *result = &ledger->result;
    struct run_header *own = &ledger->page.header;
    *own = *header;
    own->file = arena_copy(arena, header->file);
    own->host = arena_copy(arena, header->host);
    own->boot_id = arena_copy(arena, header->boot_id);
    own->job = arena_copy(arena, header->job ? header->job : "");
    own->command = NULL;
    own->imported_from = NULL;
    if (result->is_of_run || !header->energy_period_ns)
        return;
    result->is_of_run = true;
    result->pid = header->pid;
    for (size_t i = 0; i < header->word_count; i++)
        add_word(ledger, &result->command, header->command[i]);
}

static bool is_same_boot(const struct node_book *node, const char *boot_id, double booted_s)
{
    if (node->boot_id && boot_id)
        return text_equal(node->boot_id, boot_id);
    return !(fabs(node->booted_s - booted_s) > SAME_BOOT_S);
}

static struct node_book *add_node(struct ledger *ledger, const char *host, double booted_s)
{
    struct node_book *node = arena_alloc(&ledger->arena, sizeof *node);
    struct node_book **listed = node ? ARENA_PUSH(&ledger->arena, &ledger->nodes) : NULL;
    if (!listed)
        return NULL;
    *node = (struct node_book){.host = arena_copy(&ledger->arena, host),
                               .boot_id = ledger->page.header.boot_id,
                               .booted_s = booted_s,
                               .gpu_role = ROLE_OTHER,
                               .number = ledger->nodes.count};
    return *listed = node;
}

static struct node_book *find_node(struct ledger *ledger, const struct erg_values *line)
{
    const struct run_header *header = &ledger->page.header;
    const char *host = header->host ? header->host : values_text(line, METRIC_HOST);
    double booted_s =
        calendar_parse_s(values_text(line, METRIC_TIME)) - values_number(line, METRIC_MONOTONIC);
    const char *key = host ? host : "";
    struct node_book **place = index_find(&ledger->hosts, key);
    if (!place)
        place = index_add(&ledger->hosts, &ledger->arena, key, sizeof(struct node_book *));
    while (place && *place && !is_same_boot(*place, header->boot_id, booted_s))
        place = &(*place)->next_of_host;
    if (place && !*place)
        *place = add_node(ledger, host, booted_s);
    return place ? *place : NULL;
}

/* A copy of a recording is of the same run. */
static void open_page(struct ledger *ledger, const struct erg_values *line, int64_t time_ns)
{
    struct run_page *page = &ledger->page;
    double interval_s = fmin(values_number(line, METRIC_INTERVAL), seconds_of(time_ns));
    double elapsed_s = fmin(values_number(line, METRIC_ELAPSED), seconds_of(time_ns));
    page->began_with_monitoring =
        (page->header.energy_period_ns && !page->header.is_excerpt) || elapsed_s == interval_s;
    page->span.from_ns =
        time_ns - ns_of_written(page->began_with_monitoring ? elapsed_s : interval_s);
    page->span.to_ns = page->blocks_until_ns = page->span.from_ns;
    page->node = find_node(ledger, line);
    if (!page->node || !page->header.energy_period_ns)
        return;
    const char *key = ledger_key(ledger, "%zu %d %" PRId64, page->node->number, page->header.rank,
                                 page->span.from_ns);
    page->is_duplicate = index_find(&ledger->runs, key);
    if (!page->is_duplicate)
        index_add(&ledger->runs, &ledger->arena, key, 1);
}

static bool begins_another_run(const struct run_page *page, const struct erg_values *line,
                               int64_t time_ns)
{
    const char *host = values_text(line, METRIC_HOST);
    bool starts_afresh =
        values_number(line, METRIC_ELAPSED) == values_number(line, METRIC_INTERVAL);
    return page->node && (time_ns <= page->span.to_ns || starts_afresh ||
                          (host && !text_equal(host, page->node->host)));
}

bool ledger_add_line(struct ledger *ledger, const struct erg_snapshot *line)
{
    struct run_page *page = &ledger->page;
    const struct erg_values *values = &line->values;
    double time_s = values_number(values, METRIC_MONOTONIC);
    ledger->arena.failed |= line->arena.failed;
    if (!(time_s < LATEST_MONOTONIC_S) || !values_has(values, METRIC_INTERVAL) ||
        !values_has(values, METRIC_ELAPSED))
        return false;
    int64_t time_ns = ns_of_written(time_s);
    if (begins_another_run(page, values, time_ns)) {
        if (page->header.energy_period_ns)
            return false;
        ledger_end_run(ledger, false, -1);
    }
    if (!page->node)
        open_page(ledger, values, time_ns);
    ledger->result.is_simulated |= values_flag(values, METRIC_SIMULATED);
    if (page->node && !page->is_duplicate && !ledger->arena.failed)
        page_add_line(ledger, line, time_ns);
    return true;
}

static void note_rank_count(struct ledger *ledger, const struct run_header *header)
{
    int *count = index_find(&ledger->rank_counts, header->job);
    if (!count)
        count = index_add(&ledger->rank_counts, &ledger->arena, header->job, sizeof *count);
    if (count && header->ranks > *count)
        *count = header->ranks;
}

void ledger_end_run(struct ledger *ledger, bool has_end_line, int exit_status)
{
    const struct run_page *page = &ledger->page;
    const struct run_header *header = &page->header;
    /* A rank that died before its first sample is still named. */
    bool is_listed = !page->is_duplicate && (page->node || header->rank >= 0);
    struct run_result *run = is_listed ? ARENA_PUSH(&ledger->arena, &ledger->result.runs) : NULL;
    if (run) {
        *run = (struct run_result){.job = header->job ? header->job : "",
                                   .host = page->node ? page->node->host : header->host,
                                   .file = header->file,
                                   .rank = header->rank,
                                   .repetition = header->repetition,
                                   .exit_status = header->energy_period_ns ? exit_status : -1,
                                   .is_cut_short = header->has_start_line && !has_end_line,
                                   .duration_s = NAN,
                                   .energy_j = NAN,
                                   .command_energy_j = NAN};
        if (page->node && !ledger->arena.failed)
            page_close(ledger, run);
        if (header->rank >= 0 && !ledger->arena.failed)
            note_rank_count(ledger, header);
    }
    clear_page(ledger);
}
