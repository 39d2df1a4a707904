/*
 * Finds the recording of power that each profiler's timeline belongs to. A timeline seldom names
 * its machine, so the time, the processes and the ranks have to tell.
 */
#include <string.h>

#include "base/calendar.h"
#include "formats/read/survey.h"

/* How near a recording of power comes to being that of the timeline. Each passes one more test. */
enum match {
    NO_POWER,
    OTHER_HOST,
    UNDATED,
    UNTIED_CLOCK,
    OTHER_TIME,
    SET_BACK,
    SLEPT,
    OTHER_RANK,
    NOT_KEPT,
    SAME_TIME,
    SAME_RANK,
    SAME_PROCESS,
    SAME_PROCESS_AND_RANK
};

#define RECORD_IT "record it with 'ergtop run --record FILE -- COMMAND'"

static const char *const REASONS[] = {
    [NO_POWER] = "no recording of power was given; " RECORD_IT,
    [OTHER_HOST] = "no recording of power is of their host; there, " RECORD_IT,
    [UNDATED] = "the power has no dates; " RECORD_IT,
    [UNTIED_CLOCK] = "their times count from boot, which the power's do not; " RECORD_IT,
    [OTHER_TIME] = "the power is of another time or boot; " RECORD_IT,
    [SET_BACK] = "the wall clock was set back while their power was recorded; record it again",
    [SLEPT] = "the machine slept while their power was recorded; record it again",
    [OTHER_RANK] = "their rank has no recording of power; give that too",
    [NOT_KEPT] = "their power came through a pipe, which cannot be read twice; give it as a file"};

/* One tool may give the domain, and another not. */
static bool is_same_host(const char *a, const char *b)
{
    size_t length = strcspn(a, ".");
    return text_equal(a, b) ||
           (length == strcspn(b, ".") && !strncmp(a, b, length) && (!a[length] || !b[length]));
}

static struct time_range covered(const struct recording *timeline, const struct recording *power)
{
    int64_t ahead_ns = power->header.suspended_ns;
    return timeline->header.uses_wall_clock ? power->dates
                                            : (struct time_range){power->samples.from_ns + ahead_ns,
                                                                  power->samples.to_ns + ahead_ns};
}

/* Sleep moves the wall clock and the one that counts from boot, and not the monotonic one. */
static bool has_slept(const struct recording *power)
{
    ARRAY_EACH(const struct clock_setting, setting, &power->clock_settings) {
        if (setting->booted_ns - power->clock_settings.items->booted_ns > NS_PER_S / 2)
            return true;
    }
    return false;
}

/* Every boot has the same times, and a timeline names none. So mere overlap does not do. */
static enum match compare_boot_clocks(const struct recording *timeline,
                                      const struct recording *power)
{
    struct time_range ours = timeline->marks, theirs = covered(timeline, power);
    if (!power->header.knows_suspension)
        return UNTIED_CLOCK;
    if (has_slept(power))
        return SLEPT;
    bool is_within =
        ours.from_ns >= theirs.from_ns - MARK_BIN_NS && ours.to_ns <= theirs.to_ns + MARK_BIN_NS;
    return is_within || survey_sees_process(power, timeline) ? SAME_TIME : OTHER_TIME;
}

static enum match compare(const struct recording *timeline, const struct recording *power)
{
    const struct run_header *ours = &timeline->header, *theirs = &power->header;
    if (ours->host && theirs->host && !theirs->is_simulated &&
        !is_same_host(ours->host, theirs->host))
        return OTHER_HOST;
    if (!covered(timeline, power).to_ns || theirs->kind == RECORDING_IMPORT)
        return UNDATED;
    enum match clocks = ours->uses_wall_clock ? SAME_TIME : compare_boot_clocks(timeline, power);
    if (clocks != SAME_TIME)
        return clocks;
    if (time_range_overlap_ns(timeline->marks, covered(timeline, power)) <= 0)
        return OTHER_TIME;
    if (ours->uses_wall_clock && power->repeats_dates)
        return SET_BACK;
    /* Where one launcher starts another on each node, the two count different ranks. */
    bool has_same_ranks = ours->rank >= 0 && theirs->rank >= 0 && ours->ranks == theirs->ranks;
    if (has_same_ranks && ours->rank != theirs->rank)
        return OTHER_RANK;
    if (!power->can_be_read_again)
        return NOT_KEPT;
    if (survey_sees_process(power, timeline))
        return has_same_ranks ? SAME_PROCESS_AND_RANK : SAME_PROCESS;
    return has_same_ranks ? SAME_RANK : SAME_TIME;
}

static void refuse(struct arena *arena, struct recording *timeline, const char *reason)
{
    timeline->note = arena_format(arena, "the energy of the regions in '%.120s', as %s",
                                  timeline->header.file, reason);
}

static struct short_text compare_times(const struct recording *timeline,
                                       const struct recording *power)
{
    return short_text("they begin at %.19sZ, but the power is from %.19sZ to %.19sZ; profile under "
                      "'ergtop run --record FILE -- COMMAND'",
                      calendar_text(timeline->marks.from_ns).text,
                      calendar_text(power->dates.from_ns).text,
                      calendar_text(power->dates.to_ns).text);
}

/* The clock may have been set in a long recording. Whole bins keep a busy one from overflowing. */
static int64_t find_shift_ns(const struct recording *timeline, const struct recording *power)
{
    int64_t booted_ns = 0;
    ARRAY_EACH(const struct clock_setting, setting, &power->clock_settings) {
        if (!booted_ns || setting->wall_ns <= timeline->marks.from_ns)
            booted_ns = setting->booted_ns;
    }
    return timeline->header.uses_wall_clock
               ? -((booted_ns + MARK_BIN_NS / 2) / MARK_BIN_NS * MARK_BIN_NS)
               : -power->header.suspended_ns;
}

static void find_power(struct survey *survey, struct recording *timeline)
{
    enum match best = NO_POWER;
    struct recording *found = NULL, *rival = NULL;
    ARRAY_EACH(struct recording *const, power, &survey->recordings) {
        if (!recording_has_samples(*power) || (*power)->is_copy)
            continue;
        enum match match = compare(timeline, *power);
        rival = match == best ? *power : match > best ? NULL : rival;
        found = match > best ? *power : found;
        best = match > best ? match : best;
    }
    if (best >= SAME_TIME && !rival)
        timeline->power = found;
    else if (best >= SAME_TIME)
        refuse(&survey->arena, timeline,
               TEXT("two recordings of power, in '%.90s' and '%.90s', have their time; give only "
                    "that of their machine",
                    found->header.file, rival->header.file));
    else if (best == OTHER_TIME && timeline->header.uses_wall_clock)
        refuse(&survey->arena, timeline, compare_times(timeline, found).text);
    else
        refuse(&survey->arena, timeline, REASONS[best]);
    if (!found || !timeline->power)
        return;
    timeline->shift_ns = find_shift_ns(timeline, found);
    timeline->is_seen = best >= SAME_PROCESS;
    ARRAY_EACH(struct timeline_gpu, gpu, &timeline->timeline_gpus) {
        survey_find_gpu(&survey->arena, found, timeline, gpu);
        struct time_range time = survey_compared_time(timeline, gpu);
        if (gpu->candidates.count && gpu->busy_us)
            ARENA_APPEND(&survey->arena, &found->compared_times, &time);
    }
}

static struct time_range shifted(const struct recording *timeline)
{
    return (struct time_range){timeline->marks.from_ns + timeline->shift_ns,
                               timeline->marks.to_ns + timeline->shift_ns};
}

static bool is_mostly_at_once(struct time_range a, struct time_range b)
{
    return time_range_overlap_ns(a, b) > min_ns(a.to_ns - a.from_ns, b.to_ns - b.from_ns) / 2;
}

static bool is_surely_there(const struct recording *timeline)
{
    return timeline->is_seen || timeline->header.host;
}

/* Two processes may share a GPU. More often such timelines are of two machines, or of one process.
 */
static bool clash(const struct recording *a, const struct recording *b)
{
    ARRAY_EACH(const struct timeline_gpu, ours, &a->timeline_gpus) {
        ARRAY_EACH(const struct timeline_gpu, theirs, &b->timeline_gpus) {
            if (text_equal(ours->target, theirs->target) &&
                !text_equal(ours->target, MARK_ON_SOME_GPU) &&
                (ours->label.pid == theirs->label.pid || !is_surely_there(a) ||
                 !is_surely_there(b)))
                return is_mostly_at_once(shifted(a), shifted(b));
        }
    }
    return false;
}

static bool is_beside(const struct recording *timeline, const struct recording *other)
{
    return other != timeline && other->is_timeline && other->power == timeline->power;
}

static void check_machine(struct survey *survey, struct recording *timeline)
{
    ARRAY_EACH(struct recording *const, other, &survey->recordings) {
        if (is_beside(timeline, *other) && (*other)->is_seen && !is_surely_there(timeline) &&
            timeline->timeline_gpus.count && !timeline->note)
            refuse(&survey->arena, timeline,
                   TEXT("their process is on no GPU in '%.120s'; give the recording of their "
                        "machine too",
                        timeline->power->header.file));
    }
}

static void check_clashes(struct survey *survey, struct recording *timeline)
{
    ARRAY_EACH(struct recording *const, other, &survey->recordings) {
        if (is_beside(timeline, *other) && !timeline->note && clash(timeline, *other))
            refuse(
                &survey->arena, timeline,
                TEXT("'%.120s' has the same GPU and time; give one timeline of each process, and "
                     "only those of the recording's machine",
                     (*other)->header.file));
    }
}

static void join(struct survey *survey, struct recording *timeline)
{
    struct recording *power = timeline->power;
    survey_join(&survey->arena, timeline, power);
    ARRAY_EACH(const struct timeline_gpu, gpu, &timeline->timeline_gpus)
        ARENA_APPEND(&survey->arena, &power->traced,
                     &(struct traced_range){gpu->target, shifted(timeline), gpu->label.pid});
    if (!timeline->timeline_gpus.count)
        ARENA_APPEND(&survey->arena, &power->traced,
                     &(struct traced_range){MARK_ON_HOST, shifted(timeline), 0});
    /* Both would claim the same joules. */
    if (power->marks.to_ns && !timeline->note)
        timeline->note = arena_format(&survey->arena,
                                      "the regions in '%.200s', as a timeline takes their place; "
                                      "report it alone for them",
                                      power->header.file);
}

/* Those that the step has refused lose their power only afterwards, so their order is no matter. */
static void take_step(struct survey *survey, void (*step)(struct survey *, struct recording *))
{
    ARRAY_EACH(struct recording *const, each, &survey->recordings) {
        if ((*each)->is_timeline && (*each)->power)
            step(survey, *each);
    }
    ARRAY_EACH(struct recording *const, each, &survey->recordings) {
        if ((*each)->is_timeline && (*each)->note && (*each)->leader == *each)
            (*each)->power = NULL;
    }
}

void survey_find_timelines_power(struct survey *survey)
{
    ARRAY_EACH(struct recording *const, each, &survey->recordings) {
        if ((*each)->is_timeline && recording_has_only_marks(*each) && !(*each)->is_copy)
            find_power(survey, *each);
    }
    take_step(survey, check_machine);
}

void survey_join_timelines(struct survey *survey)
{
    take_step(survey, survey_weigh_evidence);
    take_step(survey, survey_choose_gpus);
    take_step(survey, survey_check_numbers);
    take_step(survey, check_clashes);
    take_step(survey, join);
}
