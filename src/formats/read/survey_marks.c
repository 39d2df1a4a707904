/* Finds the recording of power that marks without samples belong to, or says why there is none. */
#include "formats/read/survey.h"

/* How near a recording of power comes to being that of the marks. Each passes one more test. */
enum match {
    OTHER_HOST,
    OTHER_BOOT,
    UNKNOWN_BOOT,
    UNDATED,
    OTHER_TIME,
    SET_BACK,
    OTHER_RANK,
    NOT_KEPT,
    SAME_TIME,
    SAME_RUN
};

static const char *const REASONS[] = {
    [OTHER_HOST] = "no recording of power is of their host",
    [OTHER_BOOT] = "the power of their host is from another boot",
    [UNKNOWN_BOOT] = "no boot id ties their clock to that of the power",
    [UNDATED] = "the power of their host has no dates",
    [OTHER_TIME] = "the power of their host is from another time",
    [SET_BACK] = "the wall clock was set back while their power was recorded",
    [OTHER_RANK] = "their rank has no recording of power",
    [NOT_KEPT] = "their power came through a pipe, which cannot be read twice; give it as a file"};

/* The time that the power covers, by the clock of the marks. */
static struct time_range covered(const struct recording *marks, const struct recording *power)
{
    return marks->header.uses_wall_clock ? power->dates : power->samples;
}

static enum match compare(const struct recording *marks, const struct recording *power)
{
    const struct run_header *ours = &marks->header, *theirs = &power->header;
    bool knows_boots = ours->boot_id && theirs->boot_id;
    struct time_range range = covered(marks, power);
    if (!ours->host || !text_equal(ours->host, theirs->host))
        return OTHER_HOST;
    if (knows_boots && !text_equal(ours->boot_id, theirs->boot_id))
        return OTHER_BOOT;
    if (!knows_boots && !ours->uses_wall_clock)
        return UNKNOWN_BOOT;
    if (!range.to_ns)
        return UNDATED;
    if (marks->marks.to_ns <= range.from_ns || marks->marks.from_ns >= range.to_ns)
        return OTHER_TIME;
    if (ours->uses_wall_clock && power->repeats_dates)
        return SET_BACK;
    if (recordings_are_alike(marks, power) && ours->kind == RECORDING_RUN &&
        theirs->kind == RECORDING_RUN && ours->repetition == theirs->repetition)
        return SAME_RUN;
    /* A rank that died before its first sample stays with its job, to be named there. */
    if (ours->rank >= 0 && (!marks->has_end || (theirs->rank >= 0 && theirs->rank != ours->rank)))
        return OTHER_RANK;
    return power->can_be_read_again ? SAME_TIME : NOT_KEPT;
}

void survey_join(struct arena *arena, struct recording *marks, struct recording *power)
{
    marks->power = marks->leader = power;
    marks->is_copy = marks->marks_hash == power->marks_hash;
    if (marks->is_copy)
        return;
    struct recording **last = &power->first_marks;
    while (*last)
        last = &(*last)->next_marks;
    *last = marks;
    /* A bin begins up to its length before the marks in it. */
    struct time_range range = covered(marks, power);
    if (marks->marks.from_ns < range.from_ns - MARK_BIN_NS ||
        marks->marks.to_ns > range.to_ns + MARK_BIN_NS)
        marks->note = arena_format(arena, "the marks of '%.200s' outside the time of '%.200s'",
                                   marks->header.file, power->header.file);
}

static void find_power(struct survey *survey, struct recording *marks)
{
    enum match best = OTHER_HOST;
    struct recording *found = NULL, *rival = NULL;
    ARRAY_EACH(struct recording *const, power, &survey->recordings) {
        if (!recording_has_samples(*power) || (*power)->is_copy)
            continue;
        enum match match = compare(marks, *power);
        if (match == best)
            rival = *power;
        if (match > best) {
            best = match;
            found = *power;
            rival = NULL;
        }
    }
    if (best >= SAME_TIME && !rival) {
        survey_join(&survey->arena, marks, found);
        return;
    }
    const char *reason = "they name no host";
    if (best >= SAME_TIME)
        reason = arena_format(&survey->arena,
                              "two recordings of power, in '%.120s' and '%.120s', have their time; "
                              "give only one",
                              found->header.file, rival->header.file);
    else if (marks->header.host)
        reason = REASONS[best];
    if (reason)
        marks->note = arena_format(&survey->arena, "the energy of the regions in '%.120s', as %s",
                                   marks->header.file, reason);
}

void survey_match_marks(struct survey *survey)
{
    ARRAY_EACH(struct recording *const, recording, &survey->recordings) {
        if (recording_has_only_marks(*recording) && !(*recording)->is_copy &&
            !(*recording)->is_timeline)
            find_power(survey, *recording);
    }
}
