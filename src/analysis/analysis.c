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

struct analysis *analysis_new(bool lists_usage)
{
    struct analysis *analysis = calloc(1, sizeof *analysis);
    if (analysis) {
        analysis->lists_usage = lists_usage;
        analysis->extremes = (struct extremes){NAN, NAN};
        analysis->page.header.rank = analysis->result.exit_status = -1;
    }
    return analysis;
}

static void clear_page(struct analysis *analysis)
{
    struct run_state *page = &analysis->page;
    regions_clear_run(page);
    ARRAY_EACH(struct run_device, device, &page->devices)
        series_release(&device->series);
    free(page->devices.items);
    free(page->live.items);
    *page = (struct run_state){.header = {.file = page->header.file, .rank = -1}};
    usage_end_run(&analysis->usage);
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    clear_page(analysis);
    usage_release(&analysis->usage);
    index_release(&analysis->hosts);
    index_release(&analysis->devices);
    index_release(&analysis->runs);
    index_release(&analysis->rank_counts);
    index_release(&analysis->regions.by_path);
    arena_release(&analysis->arena);
    free(analysis);
}

const char *analysis_key(struct analysis *analysis, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(analysis->key, sizeof analysis->key, format, arguments);
    va_end(arguments);
    return analysis->key;
}

static void add_word(struct analysis *analysis, text_list *words, const char *word)
{
    const char *copy = arena_copy(&analysis->arena, word);
    const char **added = copy ? ARENA_PUSH(&analysis->arena, words) : NULL;
    if (added)
        *added = copy;
}

void analysis_note_loss(struct analysis *analysis, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ARRAY_EACH(const char *const, known, &analysis->result.losses) {
        if (text_equal(*known, text))
            return;
    }
    if (analysis->result.losses.count < MOST_LOSSES)
        add_word(analysis, &analysis->result.losses, text);
}

const text_list *analysis_losses(const struct analysis *analysis)
{
    return &analysis->result.losses;
}

static void begin_run(struct analysis *analysis, const struct run_header *header)
{
    struct arena *arena = &analysis->arena;
    struct result *result = &analysis->result;
    struct run_header *own = &analysis->page.header;
    *own = *header;
    own->file = arena_copy(arena, header->file);
    own->host = arena_copy(arena, header->host);
    own->boot_id = arena_copy(arena, header->boot_id);
    own->job = arena_copy(arena, header->job ? header->job : "");
    own->command = NULL;
    own->imported_from = own->launch = NULL;
    if (result->is_of_run || header->kind != RECORDING_RUN)
        return;
    result->is_of_run = true;
    result->pid = header->pid;
    for (size_t i = 0; i < header->word_count; i++)
        add_word(analysis, &result->command, header->command[i]);
}

static bool is_same_boot(const struct node_totals *node, const char *boot_id, double booted_s)
{
    if (node->boot_id && boot_id)
        return text_equal(node->boot_id, boot_id);
    return !(fabs(node->booted_s - booted_s) > SAME_BOOT_S);
}

static struct node_totals *add_node(struct analysis *analysis, const char *host, double booted_s)
{
    struct node_totals *node = arena_alloc(&analysis->arena, sizeof *node);
    struct node_totals **listed = node ? ARENA_PUSH(&analysis->arena, &analysis->nodes) : NULL;
    if (!listed)
        return NULL;
    *node = (struct node_totals){.host = arena_copy(&analysis->arena, host),
                                 .boot_id = analysis->page.header.boot_id,
                                 .booted_s = booted_s,
                                 .gpu_role = ROLE_OTHER,
                                 .number = analysis->nodes.count};
    return *listed = node;
}

static struct node_totals *find_node(struct analysis *analysis, const struct erg_values *line)
{
    const struct run_header *header = &analysis->page.header;
    const char *host = header->host ? header->host : values_text(line, METRIC_HOST);
    double booted_s =
        calendar_parse_s(values_text(line, METRIC_TIME)) - values_number(line, METRIC_MONOTONIC);
    const char *key = host ? host : "";
    struct node_totals **place = index_find(&analysis->hosts, key);
    if (!place)
        place = index_add(&analysis->hosts, &analysis->arena, key, sizeof(struct node_totals *));
    while (place && *place && !is_same_boot(*place, header->boot_id, booted_s))
        place = &(*place)->next_of_host;
    if (place && !*place)
        *place = add_node(analysis, host, booted_s);
    return place ? *place : NULL;
}

/* A copy of a recording is of the same run. */
static void open_page(struct analysis *analysis, const struct erg_values *line, int64_t time_ns)
{
    struct run_state *page = &analysis->page;
    double interval_s = fmin(values_number(line, METRIC_INTERVAL), seconds_of(time_ns));
    double elapsed_s = fmin(values_number(line, METRIC_ELAPSED), seconds_of(time_ns));
    page->began_with_monitoring =
        (page->header.kind == RECORDING_RUN && !page->header.is_excerpt) || elapsed_s == interval_s;
    page->span.from_ns =
        time_ns - ns_of_written(page->began_with_monitoring ? elapsed_s : interval_s);
    page->span.to_ns = page->blocks_until_ns = page->span.from_ns;
    page->node = find_node(analysis, line);
    if (!page->node || page->header.kind != RECORDING_RUN)
        return;
    const char *key = analysis_key(analysis, "%zu %d %" PRId64, page->node->number,
                                   page->header.rank, page->span.from_ns);
    page->is_duplicate = index_find(&analysis->runs, key);
    if (!page->is_duplicate)
        index_add(&analysis->runs, &analysis->arena, key, 1);
}

static bool begins_another_run(const struct run_state *page, const struct erg_values *line,
                               int64_t time_ns)
{
    const char *host = values_text(line, METRIC_HOST);
    bool starts_afresh =
        values_number(line, METRIC_ELAPSED) == values_number(line, METRIC_INTERVAL);
    return page->node && (time_ns <= page->span.to_ns || starts_afresh ||
                          (host && !text_equal(host, page->node->host)));
}

static void note_rank_count(struct analysis *analysis, const struct run_header *header)
{
    int *count = index_find(&analysis->rank_counts, header->job);
    if (!count)
        count = index_add(&analysis->rank_counts, &analysis->arena, header->job, sizeof *count);
    if (count && header->ranks > *count)
        *count = header->ranks;
}

static void end_run(struct analysis *analysis, bool has_end, int exit_status)
{
    const struct run_state *page = &analysis->page;
    const struct run_header *header = &page->header;
    /* A rank that died before its first sample is still named. */
    bool is_listed = !page->is_duplicate && (page->node || header->rank >= 0);
    struct run_result *run =
        is_listed ? ARENA_PUSH(&analysis->arena, &analysis->result.runs) : NULL;
    if (run) {
        *run = (struct run_result){.job = header->job ? header->job : "",
                                   .host = page->node ? page->node->host : header->host,
                                   .file = header->file,
                                   .rank = header->rank,
                                   .repetition = header->repetition,
                                   .exit_status = header->kind == RECORDING_RUN ? exit_status : -1,
                                   .is_cut_short = page->has_start && !has_end,
                                   .duration_s = NAN,
                                   .energy_j = NAN,
                                   .command_energy_j = NAN};
        if (page->node && !analysis->arena.failed)
            run_state_close(analysis, run);
        if (header->rank >= 0 && !analysis->arena.failed)
            note_rank_count(analysis, header);
    }
    clear_page(analysis);
}

static bool add_sample(struct analysis *analysis, const struct erg_snapshot *line)
{
    struct run_state *page = &analysis->page;
    const struct erg_values *values = &line->values;
    double time_s = values_number(values, METRIC_MONOTONIC);
    analysis->arena.failed |= line->arena.failed;
    if (!(time_s < LATEST_MONOTONIC_S) || !values_has(values, METRIC_INTERVAL) ||
        !values_has(values, METRIC_ELAPSED))
        return false;
    int64_t time_ns = ns_of_written(time_s);
    if (begins_another_run(page, values, time_ns)) {
        if (page->header.kind == RECORDING_RUN)
            return false;
        end_run(analysis, false, -1);
    }
    if (!page->node)
        open_page(analysis, values, time_ns);
    analysis->result.is_simulated |= values_flag(values, METRIC_SIMULATED);
    if (page->node && !page->is_duplicate && !analysis->arena.failed)
        run_state_add_sample(analysis, line, time_ns);
    return true;
}

void analysis_end_file(struct analysis *analysis)
{
    if (analysis->is_in_recording)
        end_run(analysis, false, -1);
    analysis->is_in_recording = false;
}

bool analysis_add(struct analysis *analysis, const struct record *record)
{
    if (record->type == RECORD_START) {
        analysis_end_file(analysis);
        begin_run(analysis, &record->header);
        analysis->page.has_start = true;
    } else if (!analysis->is_in_recording) {
        begin_run(analysis, &(struct run_header){.file = record->header.file, .rank = -1});
    }
    analysis->is_in_recording = record->type != RECORD_END;
    ARRAY_EACH(const char *const, loss, &record->losses)
        analysis_note_loss(analysis, "%s", *loss);
    if (record->type == RECORD_SAMPLE)
        return add_sample(analysis, record->snapshot);
    if (record->type == RECORD_REGIONS)
        regions_add_marks(analysis, &record->marks);
    if (record->type == RECORD_END)
        end_run(analysis, true, record->exit_status);
    return true;
}
