/* What a reader must know before quoting the figures. */
#include <string.h>

#include "formats/write/human.h"
#include "formats/write/summary.h"

enum {
    LISTED_NOTES = 20
};
static const double WIDE_UNCERTAINTY_RATIO = 0.1;

struct notes {
    struct canvas *canvas;
    size_t count;
};

static void note(struct notes *notes, const char *text)
{
    if (!notes->count)
        summary_say(notes->canvas, "");
    if (notes->count++ < LISTED_NOTES)
        summary_say(notes->canvas, text);
}

static void note_missing(struct notes *notes, const char *name, const struct device_result *device)
{
    const char *cause = device->cause ? device->cause : "it gave no energy or power";
    if (device->in_total)
        note(notes, TEXT("Not measured for %s: %.100s: %.300s",
                         human_seconds(device->unmeasured_s).text, name, cause));
    else
        note(notes, TEXT("Not measured: %.100s: %.300s", name, cause));
}

struct short_text summary_name_neighbours(const char *pids)
{
    const char *unknown = strstr(pids, "unknown");
    if (!unknown)
        return short_text("PID %.200s", pids);
    if (unknown == pids)
        return short_text("no PID is known");
    return short_text("PID %.*s, and some of unknown PID", min_int((int)(unknown - pids) - 1, 200),
                      pids);
}

static void note_device(struct notes *notes, const struct result *result,
                        const struct device_result *device)
{
    struct short_text name = result_name_device(result, device);
    if (device->is_missing)
        note_missing(notes, name.text, device);
    if (device->shared_with)
        note(notes, TEXT("Warning: other processes shared %.100s: %.300s", name.text,
                         summary_name_neighbours(device->shared_with).text));
    if (!device->in_total)
        return;
    if (device->shares_rail)
        note(notes, TEXT("%.100s is one rail for the GPU and the %s, so all its watts and joules "
                         "are of both.",
                         name.text, device->covers_cpu ? "CPU" : "rest of the SoC"));
    for (const struct sensor_warning *warning = SENSOR_WARNINGS; warning->word; warning++) {
        if (device->warnings && text_lists(device->warnings, ' ', warning->word))
            note(notes, TEXT("Warning: %.100s: %s", name.text, warning->meaning));
    }
    if (device->bridged_j > 0)
        note(notes, TEXT("Interpolated: %s of %.100s, across short gaps in its readings",
                         human_joules(device->bridged_j).text, name.text));
}

static void note_ranks(struct notes *notes, const struct result *result)
{
    ARRAY_EACH(const struct run_result, run, &result->runs) {
        struct short_text who = run->rank >= 0 ? short_text("Rank %d", run->rank)
                                               : short_text("'%.300s'", run->file ? run->file : "");
        if (run->is_cut_short)
            note(notes, TEXT("%s has no end, so it crashed or is still running. It counts up to "
                             "its last sample.",
                             who.text));
        else if (run->rank >= 0 && run_has_crashed(run))
            note(notes, TEXT("%s was killed by signal %d.", who.text, run->exit_status - 128));
    }
    ARRAY_EACH(const struct missing_ranks, missing, &result->missing_ranks) {
        struct short_text job = short_text(*missing->job ? " of job %.100s" : "%s", missing->job);
        if (missing->first == missing->last)
            note(notes, TEXT("Rank %d%s is missing.", missing->first, job.text));
        else
            note(notes,
                 TEXT("Ranks %d to %d%s are missing.", missing->first, missing->last, job.text));
    }
}

static bool is_too_short(const struct result *result)
{
    bool is_unresolved = false;
    ARRAY_EACH(const struct device_result, device, &result->devices)
        is_unresolved |= device->in_total && device->is_unresolved;
    return is_unresolved ||
           (result->duration_s < 1 &&
            result->total.uncertainty_j > WIDE_UNCERTAINTY_RATIO * result->total.energy_j);
}

void summary_write_notes(struct canvas *canvas, const struct result *result, bool is_report)
{
    struct notes notes = {canvas, 0};
    bool has_missing = !result->devices.count;
    ARRAY_EACH(const char *const, loss, &result->losses)
        note(&notes, TEXT("Lost: %.500s", *loss));
    if (is_report)
        note_ranks(&notes, result);
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        note_device(&notes, result, device);
        has_missing |= device->is_missing && !device->in_total;
    }
    if (notes.count > LISTED_NOTES)
        summary_say(canvas,
                    TEXT("and %zu more notes; --json has them all", notes.count - LISTED_NOTES));
    /* Advice is given however many notes there were. */
    notes.count = notes.count > 0;
    if (has_missing && !is_report)
        note(&notes, "'ergtop doctor' says what can be measured here, and how.");
    if (is_too_short(result))
        note(&notes, result->repetitions > 1
                         ? "The command is too short for the sensors. Repeat its work within it."
                         : "The command is too short for the sensors. Repeat it: --repeat 20");
}
