/* A log of a Jetson's tegrastats. It gives the devices that sources/jetson gives on that board. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"
#include "formats/read/import/polled.h"
#include "sources/jetson/boards.h"

#define MIB (1024.0 * 1024)

enum {
    POWERED_DOWN_C = -256,
    LONGEST_TIME = 40
};

/* Each figure is NaN if the line lacks it. */
struct line {
    struct log_time time;
    double ram_mib[2], swap_mib[2]; /* used, and in all */
    double cpu_ratio, cpu_count, cpu_c;
    double gpu_ratio, gpu_mhz, gpu_c;
    double memory_ratio;
    struct jetson_powers powers;
};

struct state {
    struct polled log;
    const struct jetson_board *board;
    bool has_rails;
    bool has_times;
};

/* "2257/30536MB" */
static bool scan_memory(const char *text, double mib[2])
{
    return scan_real(&text, &mib[0]) && *text++ == '/' && scan_real(&text, &mib[1]) &&
           text_after(text, "MB");
}

/* Where "RAM 2257/30536MB" is, after a time at most; NULL if it is no such line. */
static const char *find_start(const char *line)
{
    const char *start = strstr(line, "RAM ");
    double mib[2];
    return start && start - line <= LONGEST_TIME && scan_memory(start + 4, mib) ? start : NULL;
}

/* "[3%@729,off,5%@729]", and on old versions "[3%,off,5%]@729". */
static void take_cores(struct line *line, const char *text)
{
    double sum = 0, count = 0, percent;
    for (; text; text = strchr(text, ',')) {
        text++;
        if (scan_real(&text, &percent) && *text == '%') {
            sum += percent;
            count++;
        }
    }
    line->cpu_ratio = sum / count / 100;
    line->cpu_count = count > 0 ? count : NAN;
}

/* "14%", "14%@407", "14%@[407,407]" or "@[314,314,314]". Gives the load. */
static double take_clock(const char *text, double *mhz)
{
    const char *clock = strchr(text, '@');
    double number;
    if (clock && (clock += 1 + (clock[1] == '['), scan_real(&clock, &number)))
        *mhz = number;
    return scan_real(&text, &number) && *text == '%' ? number / 100 : NAN;
}

/* "GPU@69.1C" */
static void take_temperature(struct line *line, const char *word)
{
    const char *text = strchr(word, '@') + 1;
    double sign = *text == '-' ? -1 : 1, degrees;
    text += sign < 0;
    if (!scan_real(&text, &degrees) || *text != 'C' || sign * degrees <= POWERED_DOWN_C)
        return;
    if (strncasecmp(word, "gpu@", 4) == 0)
        line->gpu_c = sign * degrees;
    else if (strncasecmp(word, "cpu@", 4) == 0)
        line->cpu_c = sign * degrees;
}

/* "3150mW/2971mW" or "3150/2971". What follows the first figure is a mean or a peak. */
static void take_rail(struct line *line, const char *name, const char *text)
{
    uint64_t milliwatts;
    if (*name >= 'A' && *name <= 'Z' && scan_u64(&text, &milliwatts) &&
        (text_after(text, "mW") || (*text == '/' && !text[1 + strspn(text + 1, "0123456789")])))
        jetson_add_rail(&line->powers, name, (double)milliwatts / 1000);
}

static void take_field(struct line *line, const char *name, const char *text)
{
    double unused_mhz;
    if (text_equal(name, "RAM"))
        scan_memory(text, line->ram_mib);
    else if (text_equal(name, "SWAP"))
        scan_memory(text, line->swap_mib);
    else if (strcasecmp(name, "CPU") == 0 && *text == '[')
        take_cores(line, text);
    else if (text_lists("GR3D_FREQ GR3D", ' ', name))
        line->gpu_ratio = take_clock(text, &line->gpu_mhz);
    else if (text_lists("EMC_FREQ EMC", ' ', name))
        line->memory_ratio = take_clock(text, &unused_mhz);
    else
        take_rail(line, name, text);
}

static bool parse_line(char *text, struct line *line)
{
    const char *start = find_start(text);
    /* Two lines in one are of two writers, or of one that was killed and another. */
    if (!start || strstr(start, " RAM "))
        return false;
    struct short_text time = short_text("%.*s", (int)(start - text), text);
    text_trim_end(time.text);
    *line = (struct line){log_time_parse(text_skip_blanks(time.text)),
                          {NAN, NAN},
                          {NAN, NAN},
                          NAN,
                          NAN,
                          NAN,
                          NAN,
                          NAN,
                          NAN,
                          NAN,
                          {0}};
    const char *before = "";
    for (char *cursor = text + (start - text), *word; (word = text_next(&cursor, ' '));) {
        if (!*word)
            continue;
        if (strchr(word, '@'))
            take_temperature(line, word);
        take_field(line, before, word);
        before = word;
    }
    return true;
}

static void put_power(const struct state *state, const struct line *line, struct erg_device *device)
{
    const char *own = jetson_rails_of(state->board, device->kind);
    struct erg_values *values = &device->values;
    double watts = own ? jetson_add_up(&line->powers, own) : NAN;
    if (!isnan(watts)) {
        import_set(values, METRIC_POWER, NULL, watts);
        import_set(values, METRIC_DOMAIN_POWER, jetson_domain_of(own), watts);
        values_add_word(values, METRIC_ENERGY_DOMAINS, NULL, jetson_domain_of(own));
    } else if (!state->board->gpu_rail) {
        values_set_text(values, METRIC_UNMEASURED_CAUSE,
                        state->has_rails ? "ergtop does not know what this board's rails feed"
                                         : "the log has no rails; run tegrastats with sudo");
    }
    for (size_t i = 0; device->kind == DEVICE_KIND_SYSTEM && i < line->powers.count; i++)
        import_set(values, METRIC_DOMAIN_POWER, line->powers.names[i], line->powers.watts[i]);
}

static void add_gpu(const struct state *state, const struct line *line, struct erg_device *gpu)
{
    jetson_describe_gpu(state->board, "Jetson", 1, &gpu->values);
    import_set(&gpu->values, METRIC_BUSY, NULL, line->gpu_ratio);
    import_set(&gpu->values, METRIC_FREQUENCY, "graphics", line->gpu_mhz * 1e6);
    import_set(&gpu->values, METRIC_TEMPERATURE, "gpu", line->gpu_c);
    device_parse_values(gpu);
    if (values_has(&gpu->values, METRIC_BUSY))
        device_set_busy_method(gpu, BUSY_FROM_DRIVER);
    put_power(state, line, gpu);
}

static void add_cpu(const struct state *state, const struct line *line, struct erg_device *cpu)
{
    values_set_text(&cpu->values, METRIC_NAME, "CPU");
    jetson_describe_cpu(state->board, 1, &cpu->values);
    import_set(&cpu->values, METRIC_BUSY, NULL, line->cpu_ratio);
    import_set(&cpu->values, METRIC_CPU_COUNT, NULL, line->cpu_count);
    import_set(&cpu->values, METRIC_TEMPERATURE, "cpu", line->cpu_c);
    put_power(state, line, cpu);
}

static void add_system(const struct state *state, const struct line *line,
                       struct erg_device *system)
{
    struct erg_values *values = &system->values;
    values_set_text(values, METRIC_NAME, "System");
    import_set(values, METRIC_MEMORY_USED, "system", line->ram_mib[0] * MIB);
    import_set(values, METRIC_MEMORY_TOTAL, "system", line->ram_mib[1] * MIB);
    import_set(values, METRIC_SWAP_USED, NULL, line->swap_mib[0] * MIB);
    import_set(values, METRIC_SWAP_TOTAL, NULL, line->swap_mib[1] * MIB);
    import_set(values, METRIC_MEMORY_BUSY, NULL, line->memory_ratio);
    put_power(state, line, system);
}

static void add_devices(const struct state *state, const struct line *line,
                        struct erg_snapshot *snapshot)
{
    struct erg_device *device;
    if ((device = import_device(snapshot, jetson_gpu_id(state->board), DEVICE_KIND_GPU)))
        add_gpu(state, line, device);
    if ((device = import_device(snapshot, IMPORT_PACKAGE_ID, DEVICE_KIND_CPU)))
        add_cpu(state, line, device);
    if ((device = import_device(snapshot, "system", DEVICE_KIND_SYSTEM)))
        add_system(state, line, device);
}

/* A line that lacks rails is still of the board that the lines before were of. */
static bool follow_board(struct state *state, struct reader *reader, const struct line *line)
{
    const struct jetson_board *board = jetson_find_board(&line->powers);
    if (state->board && state->board->gpu_rail && board->gpu_rail && board != state->board)
        return reader_refuse_line(reader, "is of another board; give a file for each board");
    if (!state->board || board->gpu_rail)
        state->board = board;
    state->has_rails |= line->powers.count > 0;
    return true;
}

static bool read_line(struct reader *reader, struct polled_line *polled)
{
    struct state *state = reader->state;
    size_t length;
    for (char *text; (text = text_input_next(&reader->input, &length));) {
        struct line line;
        bool is_whole = strlen(text) == length && parse_line(text, &line);
        /* Among lines with times, one without has no place. */
        if (!is_whole || (state->has_times && isnan(line.time.seconds))) {
            reader_note_damage(reader, reader->input.place);
            continue;
        }
        state->has_times = !isnan(line.time.seconds);
        if (!follow_board(state, reader, &line))
            return false;
        *polled = (struct polled_line){snapshot_new(), line.time, reader->input.place};
        if (!reader_accepts(reader, polled->snapshot))
            return false;
        add_devices(state, &line, polled->snapshot);
        return true;
    }
    return false;
}

static struct erg_snapshot *next_sample(struct reader *reader)
{
    return polled_next(reader, read_line);
}

/* A log may begin with a cut line, or with nohup's remark. */
static bool recognises(const char *start)
{
    const char *second = strchr(start, '\n');
    return find_start(start) || (second && find_start(second + 1));
}

const struct format TEGRASTATS_FORMAT = {"tegrastats",   recognises,
                                         import_next,    sizeof(struct state),
                                         polled_release, .next_sample = next_sample};
