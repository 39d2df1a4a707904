#include "formats/write/regions_work.h"

#include <math.h>

#include "formats/write/csv.h"
#include "formats/write/human.h"
#include "formats/write/json.h"
#include "formats/write/regions.h"
#include "formats/write/summary.h"

enum {
    LISTED_LINES = 40,
    CSV_UNIT_LIMIT = 256,
    AMOUNT_DIGITS = 15,
    ENERGY_DIGITS = 9
};

static int exponent_of(double number)
{
    return number > 0 ? (int)floor(log10(number)) : 0;
}

static void add_number(struct buffer *out, double number, int digits)
{
    number = number < 1e-300 ? 0 : number;
    int exponent = exponent_of(number);
    if (exponent > -6 && exponent < AMOUNT_DIGITS) {
        buffer_add_number(out, number, (int)fmax(digits - 1 - exponent, 1));
        return;
    }
    buffer_add_number(out, number / pow(10, exponent), digits - 1);
    buffer_format(out, "e%d", exponent);
}

void work_add_number_member(struct buffer *out, const char *key, double number)
{
    json_key(out, key);
    add_number(out, number, AMOUNT_DIGITS);
}

static void add_quotients(struct buffer *out, const char *key, const work_list *work, double joules)
{
    if (!isfinite(joules))
        return;
    json_begin_object_member(out, key);
    ARRAY_EACH(const struct work_amount, each, work) {
        if (!isfinite(joules / each->amount))
            continue;
        json_key(out, each->unit);
        add_number(out, joules / each->amount, ENERGY_DIGITS);
    }
    buffer_add(out, "}");
}

void work_add_json(struct buffer *out, const work_list *work, double energy_j, double uncertainty_j)
{
    if (!work->count)
        return;
    json_begin_object_member(out, "work");
    ARRAY_EACH(const struct work_amount, each, work)
        work_add_number_member(out, each->unit, each->amount);
    buffer_add(out, "}");
    add_quotients(out, "energy_per_work_j", work, energy_j);
    add_quotients(out, "uncertainty_per_work_j", work, uncertainty_j);
}

text_list work_list_units(const struct regions_result *regions, bool *has_failed)
{
    text_list units = {0};
    ARRAY_EACH(struct region_result *const, row, &regions->rows) {
        ARRAY_EACH(const struct work_amount, work, &(*row)->work) {
            if (units.count < CSV_UNIT_LIMIT && !ARRAY_FIND(&units, &work->unit, order_texts))
                *has_failed |= !ARRAY_APPEND(&units, &work->unit);
        }
    }
    ARRAY_SORT(&units, order_texts);
    return units;
}

void work_add_csv_titles(struct buffer *out, const text_list *units)
{
    ARRAY_EACH(const char *const, unit, units) {
        csv_text(out, TEXT("work.%s", *unit));
        csv_text(out, TEXT("energy_per_work_j.%s", *unit));
        csv_text(out, TEXT("uncertainty_per_work_j.%s", *unit));
    }
}

static void add_csv_cell(struct buffer *out, double number, int digits)
{
    buffer_add(out, ",");
    if (isfinite(number))
        add_number(out, number, digits);
}

void work_add_csv_cells(struct buffer *out, const text_list *units,
                        const struct region_result *region)
{
    ARRAY_EACH(const char *const, unit, units) {
        const struct work_amount *work = ARRAY_FIND(&region->work, unit, order_texts);
        double amount = work ? work->amount : NAN;
        add_csv_cell(out, amount, AMOUNT_DIGITS);
        add_csv_cell(out, region->energy.joules / amount, ENERGY_DIGITS);
        add_csv_cell(out, region->energy.uncertainty_j / amount, ENERGY_DIGITS);
    }
}

static void add_amount(struct table *table, double amount)
{
    struct buffer text = {0};
    if (amount == round(amount) && amount < 1e12)
        buffer_format(&text, "%.0f", amount);
    else
        add_number(&text, amount, 4);
    table_add(table, buffer_text(&text));
    buffer_release(&text);
}

/* An energy and its uncertainty have one unit. */
static void add_energies(struct table *table, double joules, double uncertainty_j)
{
    static const char *const prefixes[] = {"m", "u", "n", "p", "f"};
    int steps = joules > 0 && joules < 0.1 ? (int)ceil(-log10(joules) / 3) : 0;
    if (!steps) {
        table_add(table, human_joules(joules).text);
        table_add(table, human_uncertainty_of(uncertainty_j, joules).text);
        return;
    }
    steps = steps < (int)COUNT_OF(prefixes) ? steps : (int)COUNT_OF(prefixes);
    const double figures[] = {joules * pow(1000, steps), uncertainty_j * pow(1000, steps)};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        struct buffer text = {0};
        if (isfinite(figures[i])) {
            buffer_add_number(&text, figures[i],
                              (int)fmin(fmax((i ? 1 : 3) - exponent_of(figures[i]), 0), 6));
            buffer_format(&text, " %sJ", prefixes[steps - 1]);
        }
        table_add(table, text.bytes);
        buffer_release(&text);
    }
}

static void add_line(struct table *table, const struct work_amount *work, struct fit_energy energy,
                     const char *name)
{
    add_amount(table, work->amount);
    table_add(table, work->unit);
    add_energies(table, energy.joules / work->amount, energy.uncertainty_j / work->amount);
    table_add(table, name);
}

void work_draw(struct canvas *canvas, const struct result *result)
{
    static const struct table_column columns[] = {{.title = "WORK", .right = true},
                                                  {.title = "UNIT"},
                                                  {.title = "ENERGY EACH", .right = true},
                                                  {.title = "+/-", .right = true},
                                                  {.title = "OF"}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    struct fit_energy total = {result->total.energy_j, result->total.uncertainty_j, FIT_MEASURED};
    ARRAY_EACH(const struct work_amount, work, &result->regions.whole_work)
        add_line(&table, work, total, "(the whole run)");
    size_t count = 0;
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows) {
        struct buffer path = {0};
        ARRAY_EACH(const struct work_amount, work, &(*row)->work) {
            if (++count > LISTED_LINES)
                continue;
            if (!path.length)
                region_add_path(&path, *row);
            add_line(&table, work, (*row)->energy, TEXT("%.100s", buffer_text(&path)));
        }
        buffer_release(&path);
    }
    if (!table.cells.count)
        return;
    summary_say(canvas, "");
    table_draw(&table, canvas);
    if (count > LISTED_LINES)
        summary_say(canvas, TEXT("and %zu more, which JSON and CSV list", count - LISTED_LINES));
}
