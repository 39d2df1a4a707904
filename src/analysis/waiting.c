/*
 * The time and energy that ranks spend waiting for the slowest. All leave a collective together,
 * and the last to come waits for nobody. So what a call takes beyond that rank's is waiting.
 */
#include <stdlib.h>
#include <string.h>

#include "analysis/internal.h"

enum {
    MOST_PIECES = 1 << 21
};
/* Doubt is too large if it is more than these parts of both the waiting and the job's time. */
static const double MOST_DOUBT_OF_WAITING = 0.25;
static const double MOST_DOUBT_OF_JOB = 0.01;
/* How far devices of one kind differ in what they draw. */
static const double TWINS_RATIO = 0.1;

/* Those in which no rank can end before all have begun. A broadcast or a reduction can. */
static const char COLLECTIVES[] =
    "barrier allreduce allgather allgatherv allgatherobject allgatherintotensor alltoall "
    "alltoallsingle reducescatter reducescatterblock reducescattertensor";
static const char TOO_MANY_CALLS[] = "a rank made more than a million calls of collectives";

/* Nothing waits for the GPU at the ends of other kinds, so it may be at work in them. */
static bool is_collective(const struct mark_path *path)
{
    if (path->kind != MARK_REGION && path->kind != MARK_SECTION)
        return false;
    char name[32] = "";
    size_t length = 0;
    /* The name may be that of the call, as in "dist.all_reduce(loss)". */
    for (const char *byte = path->name; *byte && *byte != '('; byte++) {
        if (strchr(".:", *byte))
            length = 0;
        else if (!strchr("_- ", *byte) && length < sizeof name - 1)
            name[length++] = (char)(*byte >= 'A' && *byte <= 'Z' ? *byte - 'A' + 'a' : *byte);
    }
    name[length] = '\0';
    return text_lists(COLLECTIVES, ' ', text_after(name, "mpi") ? name + strlen("mpi") : name);
}

static bool follow_paths(struct rank_totals *ranks, const struct run_marks *marks)
{
    while (ranks->collectives.count < marks->paths.count)
        if (!ARRAY_PUSH(&ranks->collectives))
            return false;
    for (; ranks->known_path_count < marks->order.count; ranks->known_path_count++) {
        const struct mark_path *path =
            &marks->paths.items[marks->order.items[ranks->known_path_count]].mark;
        uint32_t around = ranks->collectives.items[path->parent];
        ranks->collectives.items[path->id] = !around && is_collective(path) ? path->id : around;
    }
    return true;
}

static bool add_pieces(struct rank_totals *ranks, const mark_sums *sums, bool are_bins)
{
    ARRAY_EACH(const struct mark_sum, sum, sums) {
        uint32_t path =
            sum->path < ranks->collectives.count ? ranks->collectives.items[sum->path] : MARK_ROOT;
        if (path == MARK_ROOT)
            continue;
        if (ranks->pieces.count >= MOST_PIECES) {
            ranks->why_no_waiting = TOO_MANY_CALLS;
            return true;
        }
        int64_t offset_ns = sum->mean_offset_us ? sum->mean_offset_us * NS_PER_US : MARK_BIN_NS / 2;
        struct call_piece piece = {sum->from_ns + (are_bins ? offset_ns : sum->length_ns / 2),
                                   sum->length_ns, path, sum->path == path ? sum->calls : 0,
                                   are_bins};
        if (!ARRAY_APPEND(&ranks->pieces, &piece))
            return false;
    }
    return true;
}

void waiting_add_marks(struct analysis *analysis, const struct mark_batch *batch)
{
    struct rank_totals *ranks = &analysis->ranks;
    if (ranks_take_run(analysis) && !ranks->why_no_waiting && !analysis->arena.failed)
        analysis->arena.failed = !follow_paths(ranks, &analysis->run.marks) ||
                                 !add_pieces(ranks, &batch->bins, true) ||
                                 !add_pieces(ranks, &batch->spans, false);
}

void waiting_clear_run(struct rank_totals *ranks)
{
    free(ranks->collectives.items);
    free(ranks->pieces.items);
    memset(&ranks->collectives, 0, sizeof ranks->collectives);
    memset(&ranks->pieces, 0, sizeof ranks->pieces);
    ranks->known_path_count = 0;
}

/* One rank's calls of one collective, while they are gone through in order. */
struct calling {
    struct arena *arena;
    struct region_of_ranks *region;
    size_t count;
    int64_t last_end_ns;
};

static void add_call(struct calling *calling, double time_s, int64_t end_ns)
{
    struct region_of_ranks *region = calling->region;
    float pace_s = calling->count ? (float)seconds_of(end_ns - calling->last_end_ns) : 0;
    calling->last_end_ns = end_ns;
    if (!region->met_count) {
        ARENA_APPEND(calling->arena, &region->meetings,
                     &(struct meeting){(float)time_s, pace_s, pace_s});
    } else if (calling->count < region->meetings.count) {
        struct meeting *meeting = &region->meetings.items[calling->count];
        meeting->least_s = fminf(meeting->least_s, (float)time_s);
        meeting->least_pace_s = fminf(meeting->least_pace_s, pace_s);
        meeting->most_pace_s = fmaxf(meeting->most_pace_s, pace_s);
    }
    calling->count++;
}

/* Calls that began in one bin share its time, and what follows it belongs to the last of them. */
static void add_calls(struct calling calling, const struct call_piece *piece,
                      const struct call_piece *end)
{
    struct region_of_ranks *region = calling.region;
    double time_s = 0, blurred_s = 0;
    int64_t end_ns = 0;
    bool is_open = false;
    for (; piece < end; piece++) {
        double each_s = seconds_of(piece->length_ns) / (piece->calls ? piece->calls : 1);
        for (uint32_t i = 0; i < piece->calls && calling.count <= MOST_PIECES; i++) {
            if (is_open)
                add_call(&calling, time_s, end_ns);
            is_open = true;
            time_s = each_s;
            end_ns = piece->middle_ns;
        }
        time_s += piece->calls ? 0 : each_s;
        end_ns = piece->middle_ns + piece->length_ns / 2;
        blurred_s += piece->is_bin ? seconds_of(piece->length_ns) : 0;
    }
    if (is_open)
        add_call(&calling, time_s, end_ns);
    region->is_uneven |= calling.count != region->meetings.count;
    region->blurred_s = fmax(region->blurred_s, blurred_s);
    region->met_count++;
}

static int64_t start_ns(const struct call_piece *piece)
{
    return piece->middle_ns - piece->length_ns / 2;
}

/* A call that was open when the marks were gathered is counted in a later piece than its first. */
static void count_calls_at_starts(struct call_piece *first, struct call_piece *end)
{
    for (struct call_piece *piece = end - 1; piece > first; piece--) {
        struct call_piece *before = piece - 1;
        int64_t gap_ns = start_ns(piece) - start_ns(before) - before->length_ns;
        if (piece->calls == 1 && !before->calls && !before->is_bin &&
            gap_ns <= (piece->is_bin ? MARK_BIN_NS : 0)) {
            before->calls = 1;
            piece->calls = 0;
        }
    }
}

static int by_region_and_time(const void *first, const void *second)
{
    const struct call_piece *a = first, *b = second;
    int order = ORDER_OF(a->path, b->path);
    if (!order)
        order = ORDER_OF(a->middle_ns, b->middle_ns);
    return order ? order : ORDER_OF((int)b->calls, (int)a->calls);
}

void waiting_close_run(struct analysis *analysis)
{
    struct rank_totals *ranks = &analysis->ranks;
    const struct run_state *run = &analysis->run;
    double calls = 0;
    ARRAY_EACH(struct call_piece, piece, &ranks->pieces) {
        piece->path = (uint32_t)run->marks.paths.items[piece->path].region;
        calls += piece->calls;
    }
    if (calls > MOST_PIECES / 2.0)
        ranks->why_no_waiting = TOO_MANY_CALLS;
    if (calls && run->header.is_excerpt)
        ranks->why_no_waiting = "only a part of the job's time was chosen";
    if (ranks->why_no_waiting)
        return;
    ARRAY_SORT(&ranks->pieces, by_region_and_time);
    struct call_piece *pieces = ranks->pieces.items;
    for (size_t first = 0, end = 0; first < ranks->pieces.count; first = end) {
        while (end < ranks->pieces.count && pieces[end].path == pieces[first].path)
            end++;
        struct calling calling = {.arena = &analysis->arena,
                                  .region = &ranks->regions.items[pieces[first].path]};
        count_calls_at_starts(pieces + first, pieces + end);
        add_calls(calling, pieces + first, pieces + end);
    }
}

/* The slowest rank, or some of its calls, may be what is missing. */
static const char *find_flaw_of_job(const struct result *result)
{
    bool has_crashed = false;
    ARRAY_EACH(const struct run_result, run, &result->runs)
        has_crashed |= run_has_crashed(run);
    if (result->repetitions > 1)
        return "the command was repeated";
    if (has_crashed || result->missing_ranks.count)
        return "a rank crashed or is missing";
    return result->regions.faults[MARK_LOST_SUMS] ? "marks were lost" : NULL;
}

/* The power of waiting, on devices that can draw `most_w`. NaN if it is not known. */
struct waiting_power {
    double watts;
    double doubt_w;
    double most_w;
};

static bool are_twins(double most_w, double other_most_w)
{
    return fabs(most_w - other_most_w) < TWINS_RATIO * most_w;
}

/* All ranks have the same exchange, so what one draws more than another is due to its waiting. */
static struct waiting_power find_waiting_power(const struct region_of_ranks *region)
{
    const struct rank_cell *most = region->cells.items;
    ARRAY_EACH(const struct rank_cell, cell, &region->cells)
        most = cell->time_s > most->time_s ? cell : most;
    const struct rank_cell *least = most;
    ARRAY_EACH(const struct rank_cell, cell, &region->cells) {
        if (cell->time_s < least->time_s && are_twins(most->own_most_w, cell->own_most_w))
            least = cell;
    }
    struct fit_energy more = rank_energy_of(&most->own), less = rank_energy_of(&least->own);
    double time_s = most->time_s - least->time_s;
    double doubt_j =
        hypot(hypot(more.uncertainty_j, less.uncertainty_j), TWINS_RATIO * less.joules);
    return (struct waiting_power){(more.joules - less.joules) / time_s, doubt_j / time_s,
                                  most->own_most_w};
}

/*
 * The estimate weighs the call's mean power and that of waiting by their doubts. The interval needs
 * neither, and allows the exchange to have drawn nothing or the most.
 */
static void add_rank(struct waiting *waiting, const struct rank_cell *cell,
                     struct waiting_power power, double exchange_s, double doubt_s)
{
    double waited_s = fmax(round((cell->time_s - exchange_s) * 1e6) / 1e6, 0);
    struct fit_energy energy = rank_energy_of(&cell->own);
    double mean_w = cell->time_s > 0 ? energy.joules / cell->time_s : 0;
    double most_w = fmax(cell->own_most_w, mean_w), joules = mean_w * waited_s;
    double least_j = fmax(energy.joules - most_w * exchange_s, 0);
    double most_j = fmin(energy.joules, most_w * waited_s);
    double mean_doubt_j = fmax(joules - least_j, most_j - joules);
    double weight = pow(mean_doubt_j / hypot(mean_doubt_j, power.doubt_w * waited_s), 2);
    if (weight > 0 && are_twins(power.most_w, cell->own_most_w))
        joules = fmin(fmax(joules + weight * (power.watts * waited_s - joules), least_j), most_j);
    waiting->rank = cell->rank;
    waiting->time_s += waited_s;
    waiting->energy_j += cell->own_most_w > 0 ? joules : NAN;
    double doubt_j = fmax(joules - least_j, most_j - joules) + doubt_s * mean_w +
                     fmin(energy.uncertainty_j, most_w * waited_s);
    /* It is no more than all that the calls drew. */
    waiting->uncertainty_j +=
        fmin(doubt_j, fmax(joules, energy.joules + energy.uncertainty_j - joules));
}

/* Gives how far each rank's waiting may be off, as the calls did not quite end together. */
static double add_collective(struct waiting *ranks, const struct region_of_ranks *region)
{
    double exchange_s = 0, doubt_s = region->blurred_s;
    ARRAY_EACH(const struct meeting, meeting, &region->meetings) {
        exchange_s += meeting->least_s;
        /* A late end changes the pace of two calls. */
        doubt_s += (meeting->most_pace_s - meeting->least_pace_s) / 2;
    }
    struct waiting_power power = find_waiting_power(region);
    for (size_t i = 0; i < region->cells.count; i++)
        add_rank(&ranks[i], &region->cells.items[i], power, exchange_s, doubt_s);
    return doubt_s;
}

/* Gives why the waiting is not known, or NULL. */
static const char *add_collectives(struct analysis *analysis, struct waiting *each)
{
    size_t count = analysis->result.runs.count;
    double doubt_s = 0, longest_s = 0;
    for (size_t number = 0; number < analysis->ranks.regions.count; number++) {
        const struct region_of_ranks *region = &analysis->ranks.regions.items[number];
        if (!region->met_count)
            continue;
        if (region->is_uneven || region->met_count != count || region->cells.count != count)
            return arena_format(&analysis->arena, "the ranks did not call '%s' equally often",
                                analysis->regions.regions.items[number]->result.name);
        doubt_s += add_collective(each, region);
    }
    for (size_t i = 0; i < count; i++)
        longest_s = fmax(longest_s, each[i].time_s);
    if (doubt_s > MOST_DOUBT_OF_WAITING * longest_s &&
        doubt_s > MOST_DOUBT_OF_JOB * analysis->result.duration_s)
        return "the ranks did not leave their collectives together, or those were too short to "
               "time";
    return NULL;
}

/* Without such a region, nothing tells whether the ranks meet at all. */
static const char *find_flaw_of_marks(const struct analysis *analysis)
{
    ARRAY_EACH(const struct region_of_ranks, region, &analysis->ranks.regions) {
        if (region->met_count)
            return NULL;
    }
    if (analysis->result.regions.is_timeline)
        return "a profiler's ranges do not show when a GPU waits";
    return "no region marks where the ranks meet; put one named \"barrier\" or \"allreduce\" "
           "around that call";
}

void waiting_finish(struct analysis *analysis)
{
    struct waiting_result *result = &analysis->result.waiting;
    size_t count = analysis->result.runs.count;
    struct waiting *each = arena_alloc(&analysis->arena, count * sizeof *each);
    result->why_unknown = analysis->ranks.why_no_waiting;
    if (!result->why_unknown)
        result->why_unknown = find_flaw_of_marks(analysis);
    if (!result->why_unknown)
        result->why_unknown = find_flaw_of_job(&analysis->result);
    if (!result->why_unknown && each)
        result->why_unknown = add_collectives(analysis, each);
    for (size_t i = 0; each && !result->why_unknown && i < count; i++) {
        each[i].uncertainty_j = isnan(each[i].energy_j) ? NAN : each[i].uncertainty_j;
        result->total.time_s += each[i].time_s;
        result->total.energy_j += each[i].energy_j;
        result->total.uncertainty_j += each[i].uncertainty_j;
        ARENA_APPEND(&analysis->arena, &result->ranks, &each[i]);
    }
}
