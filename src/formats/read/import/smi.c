/* A log of nvidia-smi. Each round of rows, with one for every GPU, makes a sample. */
#include <math.h>

#include "base/parse.h"
#include "formats/read/import/smi_rows.h"
#include "sources/linux/pci.h"

enum {
    ROWS_AHEAD = 96,
    MOST_GPUS = 64,
    MOST_NAMELESS_GPUS = 16
};

/* Rows of one round are read right after each other. */
static const double QUICK_STEP_S = 0.25;
/* Even without persistence mode. Rows that are all further apart are of one GPU. */
static const double SLOWEST_ROW_S = 0.45;

struct gpu {
    char key[64];
    char id[64];
    double index; /* NaN if the log has none */
};

struct state {
    struct polled log;
    struct smi_columns columns;
    struct smi_row ahead[ROWS_AHEAD];
    size_t next, count; /* of those rows */
    struct gpu gpus[MOST_GPUS];
    size_t gpu_count;
    char host[64];

    /* Only for rows that do not name their GPU. */
    size_t round_length; /* 0 before the start */
    double round_step_s; /* a longer step begins a round, even if a row was lost */
};

static const char *key_of(const struct smi_row *row)
{
    for (enum smi_text text = SMI_UUID; text <= SMI_INDEX; text++) {
        if (*row->texts[text])
            return row->texts[text];
    }
    return NULL;
}

static double step_before_s(const struct smi_row *row)
{
    return row->time.seconds - row[-1].time.seconds;
}

static double mean_step_s(const struct state *state)
{
    const struct smi_row *last = &state->ahead[state->count - 1];
    return (last->time.seconds - state->ahead->time.seconds) / (double)(state->count - 1);
}

/* Whether a pause or a header follows nearly each round of that length, and none comes within. */
static bool has_rounds_of(struct state *state, size_t length)
{
    size_t rounds = 0, fitting = 0;
    double longest_within_s = 0, shortest_pause_s = INFINITY;
    for (const struct smi_row *next = state->ahead + length; next < state->ahead + state->count;
         next += length, rounds++) {
        double within_s = 0;
        bool has_header_within = false;
        for (const struct smi_row *row = next - length + 1; row < next; row++) {
            within_s = fmax(within_s, step_before_s(row));
            has_header_within |= row->follows_header;
        }
        if (isnan(next->time.seconds)) {
            fitting += next->follows_header && !has_header_within;
        } else if (step_before_s(next) > 2 * within_s) {
            fitting++;
            longest_within_s = fmax(longest_within_s, within_s);
            shortest_pause_s = fmin(shortest_pause_s, step_before_s(next));
        }
    }
    state->round_step_s = (longest_within_s + shortest_pause_s) / 2;
    bool is_quick = isfinite(shortest_pause_s) && longest_within_s < QUICK_STEP_S;
    return rounds >= (is_quick ? 1U : 3U) && fitting * 5 >= rounds * 4;
}

/* The mean difference between rows that lie so far apart. Unknown is far from any number. */
static double mean_change(const struct state *state, size_t figure, size_t lag)
{
    double sum = 0;
    for (size_t i = lag; i < state->count; i++)
        sum += fabs(fmax(state->ahead[i].figures[figure], -1) -
                    fmax(state->ahead[i - lag].figures[figure], -1));
    return sum / (double)(state->count - lag);
}

/* After how many rows the names and serial numbers repeat; 0 if they never do. */
static size_t count_by_names(const struct state *state)
{
    for (size_t length = 1; length <= MOST_NAMELESS_GPUS; length++) {
        const struct smi_row *row = state->ahead + length, *end = state->ahead + state->count;
        while (row < end && text_equal(row->texts[SMI_NAME], (row - length)->texts[SMI_NAME]) &&
               text_equal(row->texts[SMI_SERIAL], (row - length)->texts[SMI_SERIAL]))
            row++;
        if (row >= end)
            return length;
    }
    return 0;
}

/* A poller that never pauses shows its GPUs only by how their figures take turns. */
static size_t count_by_figures(const struct state *state, size_t least)
{
    if (mean_step_s(state) > SLOWEST_ROW_S)
        return least;
    for (size_t length = 2 * least; length <= MOST_NAMELESS_GPUS && 6 * length <= state->count;
         length += least) {
        for (size_t i = 0; i < SMI_MOST_FIGURES; i++) {
            if (smi_figure_marks_gpu(i) &&
                mean_change(state, i, length) < mean_change(state, i, least) / 3)
                return length;
        }
    }
    return least;
}

/* One GPU that is polled fast, or by a coarse clock, seems to have rounds, but repeats its power.
 */
static bool may_be_of_one_gpu(const struct state *state)
{
    if (!state->ahead->time.has_fraction)
        return state->round_step_s < 1;
    size_t repeats = 0;
    for (size_t i = 1; i < state->count; i++)
        repeats += step_before_s(&state->ahead[i]) < state->round_step_s &&
                   smi_row_power_w(&state->ahead[i]) == smi_row_power_w(&state->ahead[i - 1]);
    return state->round_step_s < QUICK_STEP_S && 4 * repeats > state->count;
}

static bool refuse_nameless_gpus(const struct state *state, struct reader *reader, size_t length)
{
    if (count_by_names(state) != 1) {
        buffer_format(&reader->error,
                      "'%s' is of several GPUs, and no column tells them all apart; "
                      "add the column 'index'",
                      reader->path);
        return false;
    }
    buffer_format(&reader->error,
                  "'%s' may be of one GPU or of %zu in turn, as no column tells them apart; "
                  "add the column 'index'",
                  reader->path, length);
    if (mean_step_s(state) > 0)
        buffer_format(&reader->error, ". If it is of one, give the time between its rows: -i %.2gs",
                      mean_step_s(state));
    return false;
}

static bool count_nameless_gpus(struct state *state, struct reader *reader)
{
    size_t length = 2, named = count_by_names(state);
    while (length <= MOST_NAMELESS_GPUS && !has_rounds_of(state, length))
        length++;
    bool is_sure;
    if (length <= MOST_NAMELESS_GPUS) {
        is_sure = length == named || !may_be_of_one_gpu(state);
    } else {
        length = named ? count_by_figures(state, named) : 0;
        is_sure = named && length == named;
        state->round_step_s = INFINITY;
    }
    bool is_said_to_be_one =
        named == 1 && fabs(reader->given_interval_s / mean_step_s(state) - 1) < 0.1;
    state->round_length = is_sure ? length : 1;
    return is_sure || is_said_to_be_one || refuse_nameless_gpus(state, reader, length);
}

/* NULL at the end. */
static const struct smi_row *peek_row(struct state *state, struct reader *reader)
{
    if (state->next == state->count) {
        size_t wanted = state->round_length ? 1 : ROWS_AHEAD;
        for (state->next = state->count = 0;
             state->count < wanted && smi_rows_next(&state->columns, &state->log.import.row, reader,
                                                    &state->ahead[state->count]);)
            state->count++;
    }
    return state->next < state->count && !reader_failed(reader) ? &state->ahead[state->next] : NULL;
}

static bool start(struct state *state, struct reader *reader)
{
    if (!smi_rows_start(&state->columns, &state->log.import.row, reader))
        return false;
    const struct smi_row *first = peek_row(state, reader);
    state->round_length = 1;
    if (!first && state->columns.count && reader->given_columns && !reader_failed(reader))
        buffer_format(&reader->error, "no row of '%s' has the %zu columns that --columns names",
                      reader->path, state->columns.count);
    if (!first)
        return false;
    text_copy(state->host, sizeof state->host, first->texts[SMI_HOST]);
    return key_of(first) || count_nameless_gpus(state, reader);
}

static struct short_text choose_id(const struct state *state, const struct smi_row *row)
{
    struct short_text id = short_text("%s", pci_spell_address(row->texts[SMI_ADDRESS]).text);
    if (!*id.text && *row->texts[SMI_INDEX])
        id = short_text("gpu%.20s", row->texts[SMI_INDEX]);
    for (size_t i = 0; i < state->gpu_count; i++) {
        if (text_equal(state->gpus[i].id, id.text))
            return short_text("%s", key_of(row));
    }
    return *id.text ? id : short_text("gpu%zu", state->gpu_count);
}

static double index_of(const struct smi_row *row)
{
    uint64_t index;
    return parse_u64(row->texts[SMI_INDEX], &index) ? (double)index : NAN;
}

/* `turn` counts the round's rows. Gives MOST_GPUS for one too many. */
static size_t find_gpu(struct state *state, const struct smi_row *row, size_t turn)
{
    struct short_text key = key_of(row) ? short_text("%s", key_of(row)) : short_text("%zu", turn);
    size_t place = 0;
    while (place < state->gpu_count && !text_equal(state->gpus[place].key, key.text))
        place++;
    if (place == state->gpu_count && place < MOST_GPUS) {
        struct gpu *gpu = &state->gpus[place];
        text_copy(gpu->key, sizeof gpu->key, key.text);
        text_copy(gpu->id, sizeof gpu->id, choose_id(state, row).text);
        gpu->index = index_of(row);
        state->gpu_count++;
    }
    return place;
}

static bool check_row(const struct state *state, struct reader *reader, const struct smi_row *row,
                      size_t place)
{
    reader->input.place = row->place;
    if (!text_equal(row->texts[SMI_HOST], state->host))
        return reader_refuse_line(reader, "is of another host; give a file for each host");
    return place < MOST_GPUS ||
           reader_refuse_line(reader, "is past the limit of %d GPUs", MOST_GPUS);
}

static void add_rows(struct state *state, struct reader *reader, struct erg_snapshot *snapshot)
{
    bool is_in_round[MOST_GPUS] = {false};
    double latest_s = NAN, latest_rank = NAN;
    const struct smi_row *row;
    for (size_t turn = 0; (row = peek_row(state, reader)); turn++, state->next++) {
        bool follows_pause =
            row->follows_header || row->time.seconds - latest_s > state->round_step_s;
        if (turn && !key_of(row) && (turn >= state->round_length || follows_pause))
            return;
        size_t place = find_gpu(state, row, turn);
        if (!check_row(state, reader, row, place) || is_in_round[place])
            return;
        /* The round before has lost its first rows, as in what `tail` has left of a log. */
        double rank = isnan(index_of(row)) ? (double)place : index_of(row);
        if (rank < latest_rank && row->time.seconds - latest_s > QUICK_STEP_S)
            return;
        latest_rank = rank;
        is_in_round[place] = true;
        latest_s = row->time.seconds;
        struct erg_device *gpu = import_device(snapshot, state->gpus[place].id, DEVICE_KIND_GPU);
        if (gpu)
            smi_row_describe(row, &gpu->values);
    }
}

static bool read_round(struct reader *reader, struct polled_line *line)
{
    struct state *state = reader->state;
    const struct smi_row *first =
        state->round_length || start(state, reader) ? peek_row(state, reader) : NULL;
    if (!first)
        return false;
    *line = (struct polled_line){snapshot_new(), first->time, first->place};
    if (!reader_accepts(reader, line->snapshot))
        return false;
    /* A GPU whose row is missing is unmeasured meanwhile. */
    for (size_t i = 0; i < state->gpu_count; i++) {
        struct erg_device *gpu = import_device(line->snapshot, state->gpus[i].id, DEVICE_KIND_GPU);
        if (gpu)
            import_set(&gpu->values, METRIC_INDEX, NULL, state->gpus[i].index);
    }
    add_rows(state, reader, line->snapshot);
    return true;
}

static struct erg_snapshot *next_sample(struct reader *reader)
{
    return polled_next(reader, read_round);
}

static bool recognises(const char *start)
{
    return smi_has_header(start) || smi_may_be_rows(start) || smi_is_other_output(start);
}

const struct format NVIDIA_SMI_FORMAT = {"nvidia-smi",   recognises,
                                         import_next,    sizeof(struct state),
                                         polled_release, .next_sample = next_sample};
