/* What a reader must know before quoting a comparison. */
#include <math.h>

#include "formats/write/comparison.h"
#include "formats/write/summary.h"

enum {
    MOST_NAMED = 4
};

struct notes {
    const struct comparison *comparison;
    struct arena *arena;
    text_list *list;
};

static void note(struct notes notes, const char *text)
{
    if (!ARRAY_FIND(notes.list, &text, order_texts))
        text_list_add(notes.list, notes.arena, text);
}

static void note_total(struct notes notes, const struct contender *contender)
{
    struct buffer text = {0};
    size_t count = 0;
    buffer_format(&text, "The total of %c has", contender_letter(notes.comparison, contender));
    ARRAY_EACH(struct compared_device *const, each, &contender->devices) {
        const struct compared_device *device = *each;
        if (device->counted_j > 0 && count++ < MOST_NAMED)
            buffer_format(&text, "%s %.60s (%.60s%s%.60s)", count > 1 ? "," : "", device->id,
                          device->name ? device->name : "unnamed", device->domains ? ": " : "",
                          device->domains ? device->domains : "");
    }
    buffer_add(&text, count > MOST_NAMED ? TEXT(" and %zu more.", count - MOST_NAMED) : ".");
    notes.arena->failed |= text.failed;
    if (count)
        note(notes, buffer_text(&text));
    buffer_release(&text);
}

static void note_obstacle(struct notes notes, const struct contender *contender, char letter)
{
    if (contender->obstacle == OBSTACLE_UNMEASURED)
        note(notes, notes.comparison->is_interleaved
                        ? "No energy was measured in some or all runs. 'ergtop doctor' says why."
                        : TEXT("No energy was measured for %c.", letter));
    else if (contender->obstacle == OBSTACLE_UNMEASURED_GPU)
        note(notes,
             TEXT("%c used a GPU that was not measured. To compare the rest, name it with -d.",
                  letter));
    else if (contender->obstacle == OBSTACLE_LOST_RUN)
        note(notes, TEXT("%c lacks a rank, or has a recording that was cut short.", letter));
    else if (contender->obstacle == OBSTACLE_GAPS)
        note(notes, TEXT("Too much of the time of %c was not measured.", letter));
    else if (contender->obstacle == OBSTACLE_OTHER_SENSORS)
        note(notes, TEXT("%c has a run whose total does not cover the same parts as A's. Measure "
                         "both with the same rights and the same -d.",
                         letter));
}

/* Commands that took turns share a machine, and its notes are given once. */
static void note_devices(struct notes notes, const struct contender *contender, char letter)
{
    struct short_text whose = notes.comparison->is_interleaved ? (struct short_text){""}
                                                               : short_text(" under %c", letter);
    size_t missing_count = 0, shared_count = 0;
    ARRAY_EACH(struct compared_device *const, each, &contender->devices) {
        const struct compared_device *device = *each;
        if (device->cause && missing_count++ < MOST_NAMED)
            note(notes,
                 TEXT("Not measured%s%s: %.100s: %.300s", whose.text,
                      device->counted_j > 0 ? " for a time" : "", device->id, device->cause));
        if (device->shared_with && shared_count++ < MOST_NAMED)
            note(notes, TEXT("Warning: other processes shared %.100s%s (%.250s).", device->id,
                             whose.text, summary_name_neighbours(device->shared_with).text));
        if (contender_has_crowded_cpu(contender, device) && shared_count++ < MOST_NAMED)
            note(notes,
                 TEXT("Warning: other processes worked on %.100s%s.", device->id, whose.text));
    }
}

static void note_contender(struct notes notes, const struct contender *contender)
{
    char letter = contender_letter(notes.comparison, contender);
    if (contender->exit_status)
        note(notes,
             TEXT("Warning: %c ended with exit status %d, and may not have done all its work.",
                  letter, contender->exit_status));
    note_obstacle(notes, contender, letter);
    note_devices(notes, contender, letter);
    ARRAY_EACH(const char *const, loss, &contender->losses)
        note(notes, TEXT("Lost under %c: %.480s", letter, *loss));
    if (contender->was_narrowed)
        note(
            notes,
            TEXT("Where %c was not seen using a GPU, its total has those that the other runs used.",
                 letter));
    if (contender->is_unresolved)
        note(notes, TEXT("%c is too short for the sensors. Repeat its work within it.", letter));
}

static void note_pair(struct notes notes, const struct contender *first,
                      const struct contender *other)
{
    char letter = contender_letter(notes.comparison, other);
    bool is_compared = !isnan(other->changes[MEASURE_ENERGY].ratio);
    if (is_compared && other->has_other_devices)
        note(notes,
             TEXT("%c and A were measured on different devices, so the interval allows 5%% for "
                  "the gain error of each.",
                  letter));
    if ((is_compared && other->has_other_devices) || other->obstacle == OBSTACLE_OTHER_SENSORS)
        note_total(notes, other);
    struct change plain = other->with_neighbours, widened = other->changes[MEASURE_ENERGY];
    if (widened.low < plain.low || widened.high > plain.high)
        note(notes,
             TEXT("The figures include those processes, so the interval of %c also holds "
                  "what the change may be without them. If they did the commands' work, as a "
                  "server or a container does, it is %s.",
                  letter, change_describe_interval(plain).text));
    if (other->scatter == SCATTER_ASSUMED)
        note(notes,
             TEXT("The scatter between runs is not known for %c or A, and is taken to be %.1f%%. "
                  "Measure them with --repeat.",
                  letter, 100 * ASSUMED_SCATTER_RATIO));
    if (other->scatter == SCATTER_BORROWED)
        note(notes,
             TEXT("The scatter between runs is not known for %c, and is taken to be that of %c.",
                  first->trials.count > 1 ? letter : 'A', first->trials.count > 1 ? 'A' : letter));
    if (is_compared && (!first->regions.count != !other->regions.count ||
                        !text_equal(first->regions_by, other->regions_by)))
        note(notes, TEXT("The regions of %c and A are not compared, as only one has them or their "
                         "--by differs.",
                         letter));
}

void comparison_list_notes(const struct comparison *comparison, struct arena *arena,
                           text_list *list)
{
    struct notes notes = {comparison, arena, list};
    note_total(notes, comparison->contenders);
    for (size_t i = 0; i < comparison->count; i++)
        note_contender(notes, &comparison->contenders[i]);
    for (size_t i = 1; i < comparison->count; i++)
        note_pair(notes, comparison->contenders, &comparison->contenders[i]);
    if (!comparison->is_interleaved)
        note(notes, "Files are measured at different times, and no interval covers the drift "
                    "between those.");
}
