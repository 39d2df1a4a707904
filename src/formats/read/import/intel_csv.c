/* intel_gpu_top's CSV, which has no times. */
#include <math.h>
#include <string.h>

#include "formats/read/import/intel_sample.h"

#define ASSUMPTION "intel_gpu_top's default period of 1 s is assumed; -i changes that"

enum {
    MOST_GTS = 4,
    MOST_INSTANCES = 16
};

/* What the header says that each cell holds. */
struct columns {
    size_t width;                    /* 0 before the header */
    double *targets[CSV_MOST_CELLS]; /* a number of a figure; NULL for a column that is unknown */
    struct intel_figure items[CSV_MOST_CELLS + 1];
    size_t count;
};

struct state {
    struct import import;
    struct columns columns;
    bool has_told_of_column;
    bool follows_header;
};

/* Keeps the figure if the header has a column for any of its members. */
static void look_for(struct state *state, struct intel_figure wanted)
{
    struct columns *columns = &state->columns;
    struct intel_figure *figure = &columns->items[columns->count];
    *figure = wanted;
    bool is_there = false;
    for (size_t i = 0; figure->group->members[i].key; i++) {
        size_t cell = csv_rows_find(
            &state->import.row, TEXT("%s %s", figure->heading, figure->group->members[i].title));
        if (cell < columns->width) {
            columns->targets[cell] = &figure->numbers[i];
            is_there = true;
        }
    }
    columns->count += is_there;
}

static void add_remark(struct reader *reader, const char *remark)
{
    buffer_format(&reader->remark, "%s'%s' %s", reader->remark.length ? "; " : "", reader->path,
                  remark);
}

static void take_header(struct state *state, struct reader *reader)
{
    struct columns *columns = &state->columns;
    *columns = (struct columns){.width = state->import.row.count};
    for (const struct intel_group *const *group = INTEL_GROUPS; *group; group++) {
        for (int gt = INTEL_WHOLE; gt < ((*group)->gt_width ? MOST_GTS : 0); gt++)
            look_for(state, intel_figure(*group, NULL, gt));
    }
    for (size_t i = 0; i < INTEL_ENGINE_COUNT; i++) {
        for (int instance = INTEL_WHOLE; instance < MOST_INSTANCES; instance++)
            look_for(state, intel_figure(&INTEL_ENGINE, &INTEL_ENGINES[i], instance));
    }
    for (size_t cell = 0; cell < columns->width && !state->has_told_of_column; cell++) {
        state->has_told_of_column = !columns->targets[cell];
        if (state->has_told_of_column)
            add_remark(
                reader,
                TEXT("has columns that are not intel_gpu_top's and are left out, such as '%.60s'",
                     csv_rows_text(&state->import.row, cell)));
    }
}

static bool is_header(const struct csv_rows *row)
{
    return csv_rows_find(row, "Freq MHz act") < row->count ||
           csv_rows_find(row, "Freq GT0 MHz act") < row->count;
}

/* False unless the row is whole, with a number or nothing in each known column. */
static bool take_numbers(const struct columns *columns, const struct csv_rows *row)
{
    for (size_t cell = 0; cell < columns->width; cell++) {
        if (!columns->targets[cell])
            continue;
        *columns->targets[cell] = csv_rows_number(row, cell);
        if (isnan(*columns->targets[cell]) && *csv_rows_text(row, cell))
            return false;
    }
    return row->width >= columns->width && row->count <= columns->width;
}

/* The row after a header is printed at once, so it covers milliseconds and not an interval. */
static bool find_row(struct state *state, struct reader *reader)
{
    struct csv_rows *row = &state->import.row;
    while (csv_rows_next(row, &reader->input)) {
        bool is_first = state->follows_header, is_whole = take_numbers(&state->columns, row);
        if (is_whole && !is_first)
            return true;
        state->follows_header = !is_whole && is_header(row);
        if (state->follows_header) {
            take_header(state, reader);
        } else if (!is_whole) {
            reader_note_damage(reader, reader->input.place);
            /* A line of units or a remark is not that row. */
            state->follows_header =
                is_first && isnan(csv_rows_number(row, 0)) && isnan(csv_rows_number(row, 1));
        }
    }
    return false;
}

static struct erg_snapshot *next_sample(struct reader *reader)
{
    struct state *state = reader->state;
    if (!(reader->given_interval_s > 0) && !state->import.loss) {
        state->import.loss = "the times of the rows, which this CSV lacks, so " ASSUMPTION;
        add_remark(reader, "has no times, so " ASSUMPTION);
    }
    if (!find_row(state, reader))
        return NULL;
    struct intel_sample sample = {.snapshot = snapshot_new()};
    if (!reader_accepts(reader, sample.snapshot))
        return NULL;
    ARRAY_EACH(const struct intel_figure, figure, &state->columns)
        intel_sample_add(&sample, figure->group, figure->key, figure->numbers);
    intel_sample_finish(&state->import, &sample, state->import.loss ? 1 : reader->given_interval_s);
    return sample.snapshot;
}

static bool recognises(const char *start)
{
    return strcasestr(start, " MHz act") && strcasestr(start, " MHz req");
}

const struct format INTEL_CSV_FORMAT = {"intel_gpu_top", recognises,
                                        import_next,     sizeof(struct state),
                                        import_release,  .next_sample = next_sample};
