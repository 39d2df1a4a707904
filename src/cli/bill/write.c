#include "cli/bill/write.h"

#include <ctype.h>

#include "base/output.h"
#include "formats/charts/markup.h"
#include "formats/charts/page.h"
#include "formats/write/csv.h"
#include "formats/write/footprint.h"
#include "formats/write/human.h"
#include "formats/write/json.h"
#include "formats/write/summary.h"

enum {
    DATA_DECIMALS = 9,
    GAPS_IN_TEXT = 10,
    GAPS_IN_PAGE = 1000
};

static const double SECONDS_PER_HOUR = 3600;

enum column {
    COLUMN_ENERGY,
    COLUMN_HELD,
    COLUMN_BUSY,
    COLUMN_WASTED,
    COLUMN_UNHELD,
    COLUMN_FACILITY,
    COLUMN_COST,
    COLUMN_CO2E,
    COLUMN_COUNT
};

static const struct {
    const char *key;
    const char *title;
    bool is_minor;
    const char *note;
} COLUMNS[COLUMN_COUNT] = {
    {"energy_kwh", "kWh", .is_minor = false},
    {"held_gpu_h", "HELD GPU-h", .note = "HELD is how long a GPU was occupied, at work or not."},
    {"busy_gpu_h", "BUSY GPU-h", .is_minor = true},
    {"wasted_kwh", "WASTED kWh", true, "WASTED is what a held GPU drew at under 2% load."},
    {"unheld_kwh", "UNHELD kWh", true, "UNHELD is what a GPU drew while no known process held it."},
    {"facility_kwh", "kWh WITH PUE", .is_minor = true},
    {"cost", "COST", .is_minor = false},
    {"co2e_kg", "kg CO2e", .is_minor = false},
};

struct amounts {
    double of[COLUMN_COUNT];
};

static struct amounts amounts_of(const struct bill_row *row, const struct tariff *tariff)
{
    double energy_j = bill_row_energy_j(row);
    struct footprint footprint = tariff_apply(tariff, energy_j);
    /* Where nothing says who held the GPUs, all their energy stands as held, for no known time. */
    bool knows_holders = !(row->figures[FIGURE_HELD_J] > 0 && isnan(row->figures[FIGURE_HELD_S]));
    double unheld_j = knows_holders ? bill_row_unheld_j(row) : NAN;
    return (struct amounts){
        {energy_j / JOULES_PER_KWH, row->figures[FIGURE_HELD_S] / SECONDS_PER_HOUR,
         row->figures[FIGURE_BUSY_S] / SECONDS_PER_HOUR,
         row->figures[FIGURE_WASTED_J] / JOULES_PER_KWH, unheld_j / JOULES_PER_KWH,
         footprint.facility_energy_j / JOULES_PER_KWH, footprint.cost, footprint.co2e_g / 1000}};
}

static struct short_text title_of(const struct bill *bill)
{
    return short_text("Energy of the GPUs by %s%s", BILL_BY_NAMES[bill->by],
                      bill->is_simulated ? " (SIMULATED)" : "");
}

static struct short_text describe_period(const struct bill *bill)
{
    return short_text("From %s to %s, on %zu node%s", bill_date(bill->period.from_ns, false).text,
                      bill_date(bill->period.to_ns, false).text, bill->node_count,
                      bill->node_count == 1 ? "" : "s");
}

static bool is_shown(const struct bill *bill, const struct amounts *total, enum column column)
{
    if (column == COLUMN_UNHELD)
        return bill->by == BY_NODE;
    return column < COLUMN_UNHELD || !isnan(total->of[column]);
}

/* A column has the same decimals throughout, and its total at least four digits. */
static int decimals_for(const struct amounts *total, enum column column)
{
    bool is_part_of_energy = column == COLUMN_WASTED || column == COLUMN_UNHELD;
    enum column whole = is_part_of_energy ? COLUMN_ENERGY : column;
    double amount = total->of[column == COLUMN_BUSY ? COLUMN_HELD : whole];
    return amount > 0 ? clamp_int(3 - (int)floor(log10(fmin(amount, 1e9))), 2, DATA_DECIMALS) : 2;
}

static void add_cells(struct table *table, const struct bill *bill, const struct bill_row *row,
                      const struct tariff *tariff)
{
    struct amounts amounts = amounts_of(row, tariff), total = amounts_of(&bill->total, tariff);
    table_add(table, row->name);
    if (bill->by == BY_JOB)
        table_add(table, row->user);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        double amount = amounts.of[column];
        if (is_shown(bill, &total, column))
            table_add(table,
                      isnan(amount) ? NULL : TEXT("%.*f", decimals_for(&total, column), amount));
    }
}

static void draw_rows(struct canvas *canvas, const struct bill *bill, const struct tariff *tariff)
{
    struct short_text subject = short_text("%s", BILL_BY_NAMES[bill->by]);
    for (char *letter = subject.text; *letter; letter++)
        *letter = (char)toupper(*letter);
    struct table_column columns[2 + COLUMN_COUNT] = {{.title = subject.text}, {.title = "USER"}};
    struct table table = {.columns = columns, .column_count = bill->by == BY_JOB ? 2 : 1};
    struct amounts total = amounts_of(&bill->total, tariff);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (is_shown(bill, &total, column))
            columns[table.column_count++] = (struct table_column){
                COLUMNS[column].title, true, COLUMNS[column].is_minor, COLUMNS[column].note};
    }
    ARRAY_EACH(const struct bill_row *const, row, &bill->rows)
        add_cells(&table, bill, *row, tariff);
    add_cells(&table, bill, &bill->total, tariff);
    canvas->text->failed |= table.arena.failed;
    table_draw(&table, canvas);
}

static void say_rates(struct canvas *canvas, const struct tariff *tariff)
{
    const char *basis = tariff->pue > 0 ? "the energy with the PUE" : "the GPUs' energy";
    if (tariff->pue > 0)
        summary_say(canvas, TEXT("The PUE is %s.", human_rate(tariff->pue).text));
    if (tariff->has_price)
        summary_say(canvas, TEXT("The cost is %s/kWh for %s.", human_price(tariff).text, basis));
    if (tariff->has_carbon)
        summary_say(canvas, TEXT("The CO2e is %s g/kWh for %s.",
                                 human_rate(tariff->carbon_g_per_kwh).text, basis));
}

static struct short_text describe_gaps(const struct bill *bill)
{
    return short_text("The bill lacks %s of nodes' time, in %zu stretch%s without data",
                      human_seconds(bill->gap_s).text, bill->gaps.count,
                      bill->gaps.count == 1 ? "" : "es");
}

static void draw_gaps(struct canvas *canvas, const struct bill *bill, size_t most)
{
    static const struct table_column columns[] = {
        {.title = "NODE"}, {.title = "FROM"}, {.title = "TO"}, {.title = "TIME", .right = true}};
    if (!bill->gaps.count)
        return;
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    for (size_t i = 0; i < bill->gaps.count && i < most; i++) {
        struct time_range time = bill->gaps.items[i].time;
        table_add(&table, bill->gaps.items[i].node);
        table_add(&table, bill_date(time.from_ns, false).text);
        table_add(&table, bill_date(time.to_ns, false).text);
        table_add(&table, human_seconds(seconds_of(time.to_ns - time.from_ns)).text);
    }
    summary_say(canvas, "");
    summary_say(canvas, TEXT("%s%s:", describe_gaps(bill).text,
                             bill->gaps.count > most ? ". --json has all; the longest are" : ""));
    canvas->text->failed |= table.arena.failed;
    table_draw(&table, canvas);
}

static void draw(struct canvas *canvas, const struct bill *bill, const struct tariff *tariff,
                 size_t most_gaps)
{
    draw_rows(canvas, bill, tariff);
    if (tariff_is_given(tariff) || bill->notes.count)
        summary_say(canvas, "");
    say_rates(canvas, tariff);
    ARRAY_EACH(const char *const, note, &bill->notes)
        summary_say(canvas, *note);
    draw_gaps(canvas, bill, most_gaps);
}

void bill_write_text(struct buffer *out, const struct bill *bill, const struct tariff *tariff)
{
    buffer_format(out, "%s\n%s\n\n", title_of(bill).text, describe_period(bill).text);
    struct canvas canvas = canvas_for_text(out, CANVAS_UNLIMITED, INT32_MAX);
    draw(&canvas, bill, tariff, GAPS_IN_TEXT);
}

static void add_answer(struct buffer *out, const struct bill *bill)
{
    double energy_j = bill_row_energy_j(&bill->total);
    const struct bill_row *top = NULL;
    ARRAY_EACH(const struct bill_row *const, row, &bill->rows) {
        if ((*row)->kind == ROW_NAMED &&
            bill_row_energy_j(*row) > (top ? bill_row_energy_j(top) : 0))
            top = *row;
    }
    if (!(energy_j > 0))
        return;
    buffer_format(out, "<p class=\"answer\">The GPUs drew %s%s",
                  bill->gaps.count ? "at least " : "", human_joules(energy_j).text);
    if (top)
        markup_add(out,
                   TEXT(", and the %s with the most is %.200s, at %.0f%%", BILL_BY_NAMES[bill->by],
                        top->name, 100 * bill_row_energy_j(top) / energy_j));
    buffer_add(out, ".</p>\n");
}

static void add_headline(struct buffer *out, const struct bill *bill, const struct tariff *tariff)
{
    double energy_j = bill_row_energy_j(&bill->total);
    double wasted_j = bill->total.figures[FIGURE_WASTED_J];
    struct footprint footprint = tariff_apply(tariff, energy_j);
    struct amounts total = amounts_of(&bill->total, tariff);
    int decimals = decimals_for(&total, COLUMN_ENERGY);
    buffer_add(out, "<dl>\n");
    page_add_figure(out, "The GPUs drew",
                    isnan(energy_j) ? "not measured"
                                    : TEXT("%.*f kWh", decimals, total.of[COLUMN_ENERGY]),
                    bill->gaps.count ? "some time is without data" : "");
    if (wasted_j >= 0 && energy_j > 0)
        page_add_figure(out, "Wasted", TEXT("%.*f kWh", decimals, total.of[COLUMN_WASTED]),
                        TEXT("%.1f%%, while held but idle", 100 * wasted_j / energy_j));
    if (!isnan(footprint.cost))
        page_add_figure(out, "Cost", human_cost(tariff, footprint.cost).text, "");
    if (!isnan(footprint.co2e_g))
        page_add_figure(out, "CO2e", human_grams(footprint.co2e_g).text, "");
    buffer_add(out, "</dl>\n");
}

void bill_write_page(struct buffer *out, const struct bill *bill, const struct tariff *tariff)
{
    struct canvas canvas = page_canvas(out);
    page_begin(out, title_of(bill).text);
    buffer_add(out, "<style>dl + .table tr:last-child { font-weight: 600; }</style>\n");
    buffer_format(out, "<h1>%s</h1>\n", title_of(bill).text);
    summary_say(&canvas, describe_period(bill).text);
    add_answer(out, bill);
    add_headline(out, bill, tariff);
    draw(&canvas, bill, tariff, GAPS_IN_PAGE);
    page_end(out);
}

static const char *kind_of(const struct bill *bill, const struct bill_row *row)
{
    static const char *const kinds[] = {NULL, "others", "unknown", "unheld", "total"};
    return row->kind == ROW_NAMED ? BILL_BY_NAMES[bill->by] : kinds[row->kind];
}

static void add_json_amounts(struct buffer *out, const struct bill_row *row,
                             const struct tariff *tariff)
{
    struct amounts amounts = amounts_of(row, tariff);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        json_number_member(out, COLUMNS[column].key, amounts.of[column], DATA_DECIMALS);
    buffer_add(out, "}");
}

static void add_json_times(struct buffer *out, struct time_range time)
{
    json_text_member(out, "from", bill_date(time.from_ns, true).text);
    json_text_member(out, "to", bill_date(time.to_ns, true).text);
    json_number_member(out, "duration_s", seconds_of(time.to_ns - time.from_ns), 3);
}

void bill_write_json(struct buffer *out, const struct bill *bill, const struct tariff *tariff)
{
    buffer_add(out, "{\"type\":\"bill\",\"format\":1");
    json_text_member(out, "by", BILL_BY_NAMES[bill->by]);
    add_json_times(out, bill->period);
    json_flag_member(out, "simulated", bill->is_simulated);
    json_whole_member(out, "node_count", (int)bill->node_count, 0);
    footprint_add_rates_json(out, tariff);
    json_begin_object_member(out, "total");
    add_json_amounts(out, &bill->total, tariff);
    json_begin_array(out, "rows");
    ARRAY_EACH(const struct bill_row *const, row, &bill->rows) {
        json_begin_object(out);
        json_text_member(out, "kind", kind_of(bill, *row));
        json_text_member(out, "name", (*row)->name);
        json_text_member(out, "id", (*row)->id);
        json_text_member(out, "user", (*row)->user);
        add_json_amounts(out, *row, tariff);
    }
    buffer_add(out, "]");
    json_begin_array(out, "gaps");
    ARRAY_EACH(const struct bill_gap, gap, &bill->gaps) {
        json_begin_object(out);
        json_text_member(out, "node", gap->node);
        add_json_times(out, gap->time);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
    json_begin_array(out, "notes");
    ARRAY_EACH(const char *const, note, &bill->notes)
        json_text_element(out, *note);
    buffer_add(out, "]}\n");
}

/* There is no row of totals, so that a column's sum is right. */
void bill_write_csv(struct buffer *out, const struct bill *bill, const struct tariff *tariff)
{
    struct short_text from = bill_date(bill->period.from_ns, true);
    struct short_text to = bill_date(bill->period.to_ns, true);
    buffer_add(out, "kind,name,id,user");
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        buffer_format(out, ",%s", COLUMNS[column].key);
    buffer_add(out, ",from,to,simulated\n");
    ARRAY_EACH(const struct bill_row *const, row, &bill->rows) {
        struct amounts amounts = amounts_of(*row, tariff);
        csv_text(out, kind_of(bill, *row));
        csv_text(out, (*row)->name);
        csv_text(out, (*row)->id);
        csv_text(out, (*row)->user);
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            csv_number(out, amounts.of[column], DATA_DECIMALS);
        buffer_format(out, ",%s,%s,%s\n", from.text, to.text,
                      bill->is_simulated ? "true" : "false");
    }
}

void bill_print_warnings(const struct bill *bill)
{
    ARRAY_EACH(const char *const, note, &bill->notes)
        print_error("warning: %s", *note);
    if (bill->gaps.count)
        print_error("warning: %s, which --json lists.", describe_gaps(bill).text);
}
