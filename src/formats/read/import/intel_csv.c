/* intel_gpu_top's CSV, which has no times. */
#include <math.h>
#include <string.h>

#include "base/os/files.h"
#include "formats/read/import/csv_rows.h"
#include "formats/read/import/intel_sample.h"

#define ASSUMPTION "intel_gpu_top's default period of 1 s is assumed; -i changes that"

enum {
    MOST_GTS = 4,
    MOST_INSTANCES = 16,
    NO_CELL = CSV_MOST_CELLS
};

/* The cells of one GT, or of one engine. */
struct cell_group {
    char name[16];
    size_t cells[3];
};

/* Where the header has put each figure. */
struct columns {
    size_t width; /* 0 before the header */
    bool is_known[CSV_MOST_CELLS];
    size_t interrupts, gpu_power, package_power, reads, writes;
    struct cell_group gts[MOST_GTS + 1];
    struct cell_group engines[INTEL_ENGINE_COUNT * (MOST_INSTANCES + 1)];
    size_t engine_count;
};

struct state {
    struct import import;
    struct csv_rows row;
    struct columns columns;
    double numbers[NO_CELL + 1]; /* of the row */
    bool has_told_of_column;
    bool follows_header;
};

static size_t find_cell(struct state *state, const char *title)
{
    size_t cell = csv_rows_find(&state->row, title);
    if (cell == state->row.count)
        return NO_CELL;
    state->columns.is_known[cell] = true;
    return cell;
}

/* -1 stands for the mean of all GTs. */
static void find_gt(struct state *state, int gt)
{
    struct cell_group *group = &state->columns.gts[gt + 1];
    struct short_text which = gt < 0 ? short_text("%s", "") : short_text(" GT%d", gt);
    text_format(group->name, sizeof group->name, "gt%d", gt < 0 ? 0 : gt);
    group->cells[0] = find_cell(state, TEXT("Freq%s MHz act", which.text));
    group->cells[1] = find_cell(state, TEXT("Freq%s MHz req", which.text));
    group->cells[2] = find_cell(state, TEXT("RC6%s %%", which.text));
}

/* -1 stands for the whole class. */
static void find_engine(struct state *state, const char *class, int instance)
{
    static const char *const suffixes[] = {"%", "se", "wa"};
    struct cell_group *group = &state->columns.engines[state->columns.engine_count];
    text_copy(group->name, sizeof group->name,
              instance < 0 ? class : PATH("%s/%d", class, instance));
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        group->cells[i] = find_cell(state, TEXT("%s %s", group->name, suffixes[i]));
    state->columns.engine_count += group->cells[0] != NO_CELL;
}

static void add_remark(struct reader *reader, const char *remark)
{
    buffer_format(&reader->remark, "%s'%s' %s", reader->remark.length ? "; " : "", reader->path,
                  remark);
}

static void take_header(struct state *state, struct reader *reader)
{
    struct columns *columns = &state->columns;
    *columns = (struct columns){.width = state->row.count};
    columns->interrupts = find_cell(state, "IRQ /s");
    columns->gpu_power = find_cell(state, "Power W gpu");
    columns->package_power = find_cell(state, "Power W pkg");
    columns->reads = find_cell(state, "IMC MiB/s rd");
    columns->writes = find_cell(state, "IMC MiB/s wr");
    for (int gt = -1; gt < MOST_GTS; gt++)
        find_gt(state, gt);
    for (size_t engine = 0; engine < INTEL_ENGINE_COUNT; engine++) {
        for (int instance = -1; instance < MOST_INSTANCES; instance++)
            find_engine(state, INTEL_ENGINES[engine].short_title, instance);
    }
    for (size_t cell = 0; cell < columns->width && !state->has_told_of_column; cell++) {
        state->has_told_of_column = !columns->is_known[cell];
        if (state->has_told_of_column)
            add_remark(
                reader,
                TEXT("has columns that are not intel_gpu_top's and are left out, such as '%.60s'",
                     state->row.cells[cell]));
    }
}

static bool is_header(const struct csv_rows *row)
{
    return csv_rows_find(row, "Freq MHz act") < row->count ||
           csv_rows_find(row, "Freq GT0 MHz act") < row->count;
}

/* False unless the row is whole, with a number or nothing in each known column. */
static bool take_numbers(struct state *state)
{
    const struct csv_rows *row = &state->row;
    state->numbers[NO_CELL] = NAN;
    for (size_t cell = 0; cell < state->columns.width; cell++) {
        state->numbers[cell] = csv_rows_number(row, cell);
        if (isnan(state->numbers[cell]) && state->columns.is_known[cell] &&
            *csv_rows_text(row, cell))
            return false;
    }
    return row->width >= state->columns.width && row->count <= state->columns.width;
}

static void add_row(struct intel_sample *sample, const double *numbers,
                    const struct columns *columns)
{
    struct erg_values *gpu = intel_sample_gpu(sample);
    for (const struct cell_group *gt = columns->gts; gt <= columns->gts + MOST_GTS; gt++) {
        import_set(gpu, METRIC_FREQUENCY, gt->name, numbers[gt->cells[0]] * 1e6);
        import_set(gpu, METRIC_FREQUENCY_REQUESTED, gt->name, numbers[gt->cells[1]] * 1e6);
        import_set(gpu, METRIC_IDLE, gt->name, numbers[gt->cells[2]] / 100);
    }
    import_set(gpu, METRIC_INTERRUPTS, NULL, numbers[columns->interrupts]);
    for (const struct cell_group *engine = columns->engines;
         engine < columns->engines + columns->engine_count; engine++)
        intel_sample_add_engine(sample, engine->name,
                                (double[]){numbers[engine->cells[0]], numbers[engine->cells[1]],
                                           numbers[engine->cells[2]]});
    intel_sample_add_power(sample, numbers[columns->gpu_power], numbers[columns->package_power]);
    intel_sample_add_traffic(sample, "read", numbers[columns->reads]);
    intel_sample_add_traffic(sample, "write", numbers[columns->writes]);
}

/* The row after a header is printed at once, so it covers milliseconds and not an interval. */
static bool find_row(struct state *state, struct reader *reader)
{
    while (csv_rows_next(&state->row, &reader->input)) {
        bool is_first = state->follows_header, is_whole = take_numbers(state);
        if (is_whole && !is_first)
            return true;
        state->follows_header = !is_whole && is_header(&state->row);
        if (state->follows_header) {
            take_header(state, reader);
        } else if (!is_whole) {
            reader_note_damage(reader, reader->input.place);
            /* A line of units or a remark is not that row. */
            state->follows_header = is_first && isnan(csv_rows_number(&state->row, 0)) &&
                                    isnan(csv_rows_number(&state->row, 1));
        }
    }
    return false;
}

static struct erg_snapshot *next_row(struct reader *reader)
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
    add_row(&sample, state->numbers, &state->columns);
    return intel_sample_finish(&state->import, &sample,
                               state->import.loss ? 1 : reader->given_interval_s);
}

static bool next(struct reader *reader)
{
    return import_next_line(reader, next_row);
}

static bool recognises(const char *start)
{
    return strcasestr(start, " MHz act") && strcasestr(start, " MHz req");
}

static void release(void *opaque)
{
    struct state *state = opaque;
    import_release(&state->import);
    buffer_release(&state->row.text);
}

const struct format INTEL_CSV_FORMAT = {"intel_gpu_top", recognises, next, sizeof(struct state),
                                        release};
