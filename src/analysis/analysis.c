/* Decides which run and which machine a record belongs to. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/internal.h"

/* Without a boot id, two samples are of one boot if they agree this well on when that was. */
static const double SAME_BOOT_S = 20;
static const size_t MOST_LOSSES = 100;

struct analysis *analysis_new(bool lists_usage)
{
    struct analysis *analysis = calloc(1, sizeof *analysis);
    if (analysis) {
        analysis->lists_usage = lists_usage;
        analysis->extremes = (struct extremes){NAN, NAN};
        analysis->result.exit_status = -1;
    }
    return analysis;
}

static void clear_run(struct analysis *analysis)
{
    struct run_state *run = &analysis->run;
    regions_clear_run(run);
    waiting_clear_run(&analysis->ranks);
    ARRAY_EACH(struct run_device, device, &run->devices)
        series_release(&device->series);
    free(run->devices.items);
    free(run->live.items);
    *run = (struct run_state){.header = {.file = run->header.file, .job = "", .rank = -1}};
    index_release(&analysis->usage.clients);
    arena_release(&analysis->usage.clients_arena);
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    clear_run(analysis);
    index_release(&analysis->usage.processes);
    index_release(&analysis->usage.groups);
    index_release(&analysis->hosts);
    index_release(&analysis->devices);
    index_release(&analysis->runs);
    index_release(&analysis->regions.by_path);
    arena_release(&analysis->arena);
    free(analysis);
}

const char *analysis_key(struct analysis *analysis, const char *format, ...)
{
    FORMAT_ARGUMENTS(analysis->key, format);
    return analysis->key;
}

void analysis_note_loss(struct analysis *analysis, const char *format, ...)
{
    char text[1024];
    FORMAT_ARGUMENTS(text, format);
    text_list *losses = &analysis->result.losses;
    if (losses->count < MOST_LOSSES && !ARRAY_FIND(losses, &(const char *){text}, order_texts))
        text_list_add(losses, &analysis->arena, text);
}

const text_list *analysis_losses(const struct analysis *analysis)
{
    return &analysis->result.losses;
}

static void begin_run(struct analysis *analysis, const struct run_header *header)
{
    struct arena *arena = &analysis->arena;
    struct result *result = &analysis->result;
    struct run_header *own = &analysis->run.header;
    *own = *header;
    own->file = arena_copy(arena, header->file);
    own->host = arena_copy(arena, header->host);
    own->boot_id = arena_copy(arena, header->boot_id);
    own->job = arena_copy(arena, header->job ? header->job : "");
    own->command = NULL;
    own->imported_from = arena_copy(arena, header->imported_from);
    own->launch = NULL;
    own->traced_count = 0;
    result->is_simulated |= header->gives_times_only && header->is_simulated;
    if (result->is_of_run || header->kind != RECORDING_RUN)
        return;
    result->is_of_run = true;
    result->pid = header->pid;
    for (size_t i = 0; i < header->word_count; i++)
        text_list_add(&result->command, arena, header->command[i]);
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
    if (!node || !ARENA_APPEND(&analysis->arena, &analysis->nodes, &node))
        return NULL;
    *node = (struct node_totals){.host = arena_copy(&analysis->arena, host),
                                 .boot_id = analysis->run.header.boot_id,
                                 .booted_s = booted_s,
                                 .gpu_role = ROLE_OTHER,
                                 .number = analysis->nodes.count};
    return node;
}

static struct node_totals *find_node(struct analysis *analysis, const struct erg_snapshot *sample)
{
    const struct run_header *header = &analysis->run.header;
    const char *host = header->host ? header->host : values_text(&sample->values, METRIC_HOST);
    double booted_s = seconds_if_known(sample->wall_ns) - seconds_of(sample->monotonic_ns);
    struct node_totals **place = index_get(&analysis->hosts, &analysis->arena, host ? host : "",
                                           sizeof(struct node_totals *));
    if (!place)
        return NULL;
    while (*place && !is_same_boot(*place, header->boot_id, booted_s))
        place = &(*place)->next_of_host;
    if (!*place)
        *place = add_node(analysis, host, booted_s);
    return *place;
}

/* A run's first sample tells its machine and its start, and so whether it is a copy of another. */
static void place_run(struct analysis *analysis, const struct erg_snapshot *sample)
{
    struct run_state *run = &analysis->run;
    run->began_with_monitoring = recording_has_beginning(&run->header, sample);
    run->span.from_ns = recording_start_ns(&run->header, sample);
    run->span.to_ns = run->blocks_until_ns = run->span.from_ns;
    run->node = find_node(analysis, sample);
    if (!run->node || run->header.kind != RECORDING_RUN)
        return;
    const char *key = analysis_key(analysis, "%zu %d %" PRId64, run->node->number, run->header.rank,
                                   run->span.from_ns);
    run->is_duplicate = index_find(&analysis->runs, key);
    index_get(&analysis->runs, &analysis->arena, key, 1);
}

static bool begins_another_run(const struct run_state *run, const struct erg_snapshot *sample)
{
    const char *host = values_text(&sample->values, METRIC_HOST);
    return run->node && (sample->monotonic_ns <= run->span.to_ns || sample_is_first(sample) ||
                         (host && !text_equal(host, run->node->host)));
}

static void list_run(struct analysis *analysis, bool has_end, int exit_status)
{
    const struct run_state *run = &analysis->run;
    const struct run_header *header = &run->header;
    struct run_result *result = ARENA_PUSH(&analysis->arena, &analysis->result.runs);
    if (!result)
        return;
    *result = (struct run_result){.job = header->job,
                                  .host = run->node ? run->node->host : header->host,
                                  .file = header->file,
                                  .rank = header->rank,
                                  .rank_count = header->ranks,
                                  .repetition = header->repetition,
                                  .exit_status = header->kind == RECORDING_RUN ? exit_status : -1,
                                  .is_cut_short = run->has_start && !has_end,
                                  .duration_s = NAN,
                                  .energy_j = NAN,
                                  .command_energy_j = NAN};
    if (analysis->arena.failed)
        return;
    if (run->node)
        run_state_close(analysis, result);
    else if (header->gives_times_only)
        regions_close_run(analysis);
}

static void end_run(struct analysis *analysis, bool has_end, int exit_status)
{
    const struct run_state *run = &analysis->run;
    /* A rank that died before its first sample is still named. */
    if (!run->is_duplicate && (run->node || run->header.rank >= 0 || run->header.gives_times_only))
        list_run(analysis, has_end, exit_status);
    clear_run(analysis);
}

static bool add_sample(struct analysis *analysis, const struct erg_snapshot *sample)
{
    struct run_state *run = &analysis->run;
    analysis->arena.failed |= sample->arena.failed;
    if (!sample_has_times(sample))
        return false;
    if (begins_another_run(run, sample)) {
        if (run->header.kind == RECORDING_RUN)
            return false;
        end_run(analysis, false, -1);
    }
    if (!run->node)
        place_run(analysis, sample);
    analysis->result.is_simulated |= sample->is_simulated;
    if (run->header.imported_from)
        analysis->result.imported_from = run->header.imported_from;
    if (run->node && !run->is_duplicate && !analysis->arena.failed)
        run_state_add_sample(analysis, sample);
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
        analysis->run.has_start = true;
    } else if (!analysis->is_in_recording) {
        begin_run(analysis, &(struct run_header){.file = record->header.file, .rank = -1});
    }
    regions_note_timelines(analysis, &record->header);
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
