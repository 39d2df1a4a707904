/* A comparison for a person. */
#include <math.h>
#include <string.h>

#include "formats/write/comparison.h"
#include "formats/write/human.h"
#include "formats/write/summary.h"

static const double LARGE_RATIO = 10;

static int decimals_for(struct change change)
{
    return change.high - change.low < 0.004 ? 2 : 1;
}

struct short_text change_describe(struct change change, double ratio)
{
    if (isnan(ratio))
        return short_text("-");
    if (ratio >= LARGE_RATIO)
        return short_text(ratio < 1e6 ? "x%.1f" : "x%.1e", ratio);
    struct short_text text = short_text("%+.*f%%", decimals_for(change), 100 * (ratio - 1));
    return strpbrk(text.text, "123456789") ? text : short_text("%s", text.text + 1);
}

struct short_text change_describe_interval(struct change change)
{
    if (isnan(change.ratio))
        return short_text("-");
    return short_text("%s to %s", change_describe(change, change.low).text,
                      change_describe(change, change.high).text);
}

static void draw_contenders(struct canvas *canvas, const struct comparison *comparison)
{
    const struct table_column columns[] = {
        {.title = "#"},
        {.title = "RUNS", .right = true},
        {.title = comparison->is_interleaved ? "COMMAND" : "FILE"}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    for (size_t i = 0; i < comparison->count; i++) {
        const struct contender *contender = &comparison->contenders[i];
        table_add(&table, TEXT("%c", contender_letter(comparison, contender)));
        table_add(&table, TEXT("%d", contender->run_count));
        table_add(&table, contender->label);
    }
    table_draw(&table, canvas);
}

static struct short_text describe_verdict(struct change change, char letter)
{
    enum verdict verdict = change_verdict(change);
    if (verdict == VERDICT_UNKNOWN)
        return short_text("The energy of %c and A cannot be compared; the notes say why.", letter);
    if (verdict == VERDICT_UNCLEAR)
        return short_text("There is no clear difference in energy between %c and A.", letter);
    if (change.ratio >= LARGE_RATIO)
        return short_text("%c drew %.1f times the energy of A.", letter, change.ratio);
    return short_text("%c drew %.*f%% %s energy than A.", letter, decimals_for(change),
                      100 * fabs(change.ratio - 1), verdict == VERDICT_MORE ? "more" : "less");
}

static struct human_text describe_figure(const struct contender *contender, enum measure measure)
{
    double figure = contender->means[measure];
    if (measure == MEASURE_POWER)
        return human_number(UNIT_WATTS, figure);
    return measure == MEASURE_ENERGY ? human_joules(figure) : human_seconds(figure);
}

static void draw_changes(struct canvas *canvas, const struct contender *first,
                         const struct contender *other, const char *letter)
{
    static const char *const names[] = {"Energy", "Time", "Mean power"};
    const struct table_column columns[] = {
        {.title = ""},
        {.title = "A", .right = true},
        {.title = letter, .right = true},
        {.title = "CHANGE", .right = true},
        {.title = "95% INTERVAL", .right = true},
        {.title = "CLEAR",
         .right = true,
         .importance = 1,
         .note = "A change is CLEAR if its interval does not include 0%."}};
    struct table table = {
        .columns = columns, .column_count = COUNT_OF(columns), .omits_notes = other != first + 1};
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        struct change change = other->changes[measure];
        enum verdict verdict = change_verdict(change);
        table_add(&table, names[measure]);
        table_add(&table, describe_figure(first, measure).text);
        table_add(&table, describe_figure(other, measure).text);
        table_add(&table, change_describe(change, change.ratio).text);
        table_add(&table, change_describe_interval(change).text);
        if (verdict == VERDICT_UNKNOWN)
            table_add(&table, NULL);
        else
            table_add(&table, verdict == VERDICT_UNCLEAR ? "no" : "yes");
    }
    table_draw(&table, canvas);
}

static void draw_regions(struct canvas *canvas, const struct contender *other, const char *letter)
{
    const struct table_column columns[] = {{.title = "A", .right = true, .importance = 1},
                                           {.title = letter, .right = true, .importance = 1},
                                           {.title = "CHANGE", .right = true},
                                           {.title = "+/-", .right = true},
                                           {.title = "REGION"}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    bool has_apportioned = false;
    ARRAY_EACH(const struct region_change, change, &other->region_changes) {
        table_add(&table, human_joules(change->before_j).text);
        table_add(&table, human_joules(change->after_j).text);
        table_add(&table,
                  TEXT("%s%s%s", change->is_apportioned ? "~" : "", change->change_j > 0 ? "+" : "",
                       human_joules(change->change_j).text));
        table_add(&table, human_uncertainty_of(change->uncertainty_j, change->change_j).text);
        table_add(&table, change->path);
        has_apportioned |= change->is_apportioned;
    }
    summary_say(canvas, "");
    summary_say(canvas, "The regions whose own energy changed most:");
    table_draw(&table, canvas);
    if (has_apportioned)
        summary_say(canvas,
                    "A ~ marks energy that is largely a share by time, and no measurement.");
}

void comparison_draw(struct canvas *canvas, const struct comparison *comparison)
{
    if (comparison->contenders->is_simulated)
        summary_say(canvas, "SIMULATED: the energy is that of a simulated machine.");
    draw_contenders(canvas, comparison);
    for (size_t i = 1; i < comparison->count; i++) {
        const struct contender *other = &comparison->contenders[i];
        const char letter[] = {contender_letter(comparison, other), '\0'};
        summary_say(canvas, "");
        summary_say(canvas, describe_verdict(other->changes[MEASURE_ENERGY], *letter).text);
        draw_changes(canvas, comparison->contenders, other, letter);
        if (other->region_changes.count)
            draw_regions(canvas, other, letter);
    }
    struct arena arena = {0};
    text_list notes = {0};
    comparison_list_notes(comparison, &arena, &notes);
    if (notes.count)
        summary_say(canvas, "");
    ARRAY_EACH(const char *const, note, &notes)
        summary_say(canvas, *note);
    canvas->text->failed |= arena.failed;
    arena_release(&arena);
}
