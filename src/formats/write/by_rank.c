#include "formats/write/by_rank.h"

#include <math.h>

#include "formats/write/human.h"
#include "formats/write/json.h"
#include "formats/write/regions.h"
#include "formats/write/summary.h"

enum {
    DECIMALS = 9,
    CALL_DECIMALS = 2,
    LISTED_REGIONS = 8,
    LISTED_RANKS = 4
};

void by_rank_add_region_json(struct buffer *out, const struct region_result *region)
{
    if (!region->ranks.count)
        return;
    json_begin_array(out, "ranks");
    ARRAY_EACH(const struct rank_row, row, &region->ranks) {
        json_begin_object(out);
        json_whole_member(out, "rank", row->rank, 0);
        json_number_member(out, "calls", row->calls, CALL_DECIMALS);
        json_number_member(out, "time_s", row->time_s, DECIMALS);
        json_number_member(out, "energy_j", row->energy.joules, DECIMALS);
        json_number_member(out, "uncertainty_j", row->energy.uncertainty_j, DECIMALS);
        json_text_member(out, "method", fit_method_name(row->energy.method));
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_waiting(struct buffer *out, const struct waiting *waiting)
{
    json_number_member(out, "time_s", waiting->time_s, 6);
    json_number_member(out, "energy_j", waiting->energy_j, 4);
    json_number_member(out, "uncertainty_j", waiting->uncertainty_j, 4);
}

void by_rank_add_waiting_json(struct buffer *out, const struct waiting_result *waiting)
{
    json_text_member(out, "waiting_unknown_cause", waiting->why_unknown);
    if (!waiting->ranks.count)
        return;
    json_begin_object_member(out, "waiting");
    add_waiting(out, &waiting->total);
    json_begin_array(out, "ranks");
    ARRAY_EACH(const struct waiting, rank, &waiting->ranks) {
        json_begin_object(out);
        json_whole_member(out, "rank", rank->rank, 0);
        add_waiting(out, rank);
        buffer_add(out, "}");
    }
    buffer_add(out, "]}");
}

struct timed_place {
    double time_s;
    size_t place;
};

typedef ARRAY(struct timed_place) timed_places;

static int by_time(const void *first, const void *second)
{
    const struct timed_place *a = first, *b = second;
    int order = ORDER_OF(a->time_s, b->time_s);
    return order ? order : ORDER_OF(a->place, b->place);
}

/* Of many ranks, keeps those with the least, the median and the most time. */
static void choose_ranks(timed_places *ranks)
{
    if (ranks->count <= LISTED_RANKS)
        return;
    ARRAY_SORT(ranks, by_time);
    ranks->items[1] = ranks->items[ranks->count / 2];
    ranks->items[2] = ranks->items[ranks->count - 1];
    ranks->count = 3;
}

static void add_region_rows(struct table *table, const struct region_result *region)
{
    timed_places ranks = {0};
    for (size_t i = 0; i < region->ranks.count; i++)
        ARENA_APPEND(&table->arena, &ranks,
                     &(struct timed_place){region->ranks.items[i].time_s, i});
    choose_ranks(&ranks);
    ARRAY_EACH(const struct timed_place, chosen, &ranks) {
        const struct rank_row *row = &region->ranks.items[chosen->place];
        table_add(table, TEXT("%d", row->rank));
        table_add(table, human_number(UNIT_COUNT, row->calls).text);
        table_add(table, human_seconds(row->time_s).text);
        table_add(table, human_joules(row->energy.joules).text);
        table_add(table, human_uncertainty_of(row->energy.uncertainty_j, row->energy.joules).text);
        table_add(table, fit_method_name(row->energy.method));
        region_add_name(table, region, false);
    }
}

/* Gives whether there were any. */
static bool draw_regions(struct canvas *canvas, const struct regions_result *regions)
{
    static const struct table_column columns[] = {
        {.title = "RANK", .right = true},
        {.title = "CALLS", .right = true, .importance = 1},
        {.title = "TIME", .right = true},
        {.title = "ENERGY", .right = true},
        {.title = "+/-", .right = true},
        {.title = "METHOD"},
        {.title = "REGION"}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    size_t count = 0;
    ARRAY_EACH(struct region_result *const, row, &regions->rows) {
        if ((*row)->ranks.count && count++ < LISTED_REGIONS)
            add_region_rows(&table, *row);
    }
    if (!count)
        return false;
    summary_say(canvas, "");
    table_draw(&table, canvas);
    if (count > LISTED_REGIONS)
        summary_say(canvas,
                    TEXT("and %zu more regions, which --json lists", count - LISTED_REGIONS));
    return true;
}

static void add_waiting_row(struct table *table, const char *name, const struct waiting *waiting)
{
    table_add(table, name);
    table_add(table, human_seconds(waiting->time_s).text);
    table_add(table, human_joules(waiting->energy_j).text);
    table_add(table, human_uncertainty_of(waiting->uncertainty_j, waiting->energy_j).text);
}

static void draw_waiting(struct canvas *canvas, const struct result *result)
{
    static const struct table_column columns[] = {{.title = "RANK", .right = true},
                                                  {.title = "WAITED", .right = true},
                                                  {.title = "ENERGY", .right = true},
                                                  {.title = "+/-", .right = true}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    const struct waiting_result *waiting = &result->waiting;
    timed_places ranks = {0};
    for (size_t i = 0; i < waiting->ranks.count; i++)
        ARENA_APPEND(&table.arena, &ranks,
                     &(struct timed_place){waiting->ranks.items[i].time_s, i});
    choose_ranks(&ranks);
    ARRAY_EACH(const struct timed_place, chosen, &ranks) {
        const struct waiting *rank = &waiting->ranks.items[chosen->place];
        add_waiting_row(&table, TEXT("%d", rank->rank), rank);
    }
    add_waiting_row(&table, "all", &waiting->total);
    summary_say(canvas, "");
    table_draw(&table, canvas);
    double ratio = waiting->total.energy_j / result->total.energy_j;
    double doubt = waiting->total.uncertainty_j / result->total.energy_j;
    if (isfinite(ratio + doubt))
        summary_say(canvas,
                    TEXT("Waiting for the slowest rank took about %.1f%% of the job's energy "
                         "(%.1f%% to %.1f%%), on the devices that a rank had to itself.",
                         100 * ratio, 100 * fmax(ratio - doubt, 0), 100 * (ratio + doubt)));
    else
        summary_say(canvas, "The energy of waiting is known only for a rank that had a measured "
                            "device to itself.");
}

void by_rank_draw(struct canvas *canvas, const struct result *result)
{
    const struct waiting_result *waiting = &result->waiting;
    bool has_table = draw_regions(canvas, &result->regions);
    if (waiting->ranks.count)
        draw_waiting(canvas, result);
    else if (waiting->why_unknown)
        summary_say(canvas, TEXT("The waiting for the slowest rank is not known, as %s.",
                                 waiting->why_unknown));
    if ((has_table || waiting->ranks.count) &&
        result->runs.count > (size_t)LISTED_RANKS * (size_t)result->repetitions)
        summary_say(canvas, "These are the ranks with the least, the median and the most time. "
                            "--json lists all.");
}
