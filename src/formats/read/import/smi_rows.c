#include "formats/read/import/smi_rows.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "sources/nvidia/throttle.h"

#define MIB 1048576.0

/* Each list has the names of a column in a header, in --query-gpu, and in dmon. */
static const char *const TEXT_NAMES[SMI_TEXT_COUNT] = {
    [SMI_UUID] = "uuid gpu_uuid",
    [SMI_ADDRESS] = "pci.bus_id gpu_bus_id",
    [SMI_INDEX] = "index gpu gpu_id gpu_index",
    [SMI_SERIAL] = "serial gpu_serial",
    [SMI_NAME] = "name gpu_name",
    [SMI_DRIVER_VERSION] = "driver_version",
    [SMI_REASONS] = "clocks_event_reasons.active clocks_throttle_reasons.active",
    [SMI_HOST] = "host hostname node",
    [SMI_DATE] = "date",
    [SMI_TIME] = "timestamp time"};

/* Of two figures for one value, the later counts. The instant power misses the most time. */
static const struct figure {
    const char *names;
    const char *unit;
    enum metric metric;
    const char *label;
    double scale;
} FIGURES[] = {
    {"power.draw.instant", "W", METRIC_POWER, NULL, 1},
    {"power.draw.average", "W", METRIC_POWER, NULL, 1},
    {"power.draw pwr", "W", METRIC_POWER, NULL, 1},
    {"module.power.draw.instant", "W", METRIC_DOMAIN_POWER, "module", 1},
    {"module.power.draw.average", "W", METRIC_DOMAIN_POWER, "module", 1},
    {"power.limit", "W", METRIC_POWER_LIMIT, NULL, 1},
    {"enforced.power.limit", "W", METRIC_POWER_LIMIT, NULL, 1},
    {"utilization.gpu sm", "%", METRIC_BUSY, NULL, 0.01},
    {"utilization.gpu sm", "%", METRIC_ENGINE_BUSY, "sm", 0.01},
    {"utilization.memory mem", "%", METRIC_MEMORY_BUSY, NULL, 0.01},
    {"utilization.encoder enc", "%", METRIC_ENGINE_BUSY, "enc", 0.01},
    {"utilization.decoder dec", "%", METRIC_ENGINE_BUSY, "dec", 0.01},
    {"memory.used fb", "MiB", METRIC_MEMORY_USED, "vram", MIB},
    {"memory.total", "MiB", METRIC_MEMORY_TOTAL, "vram", MIB},
    {"memory.reserved", "MiB", METRIC_MEMORY_RESERVED, "vram", MIB},
    {"temperature.gpu gtemp temp", "C", METRIC_TEMPERATURE, "gpu", 1},
    {"temperature.memory mtemp", "C", METRIC_TEMPERATURE, "memory", 1},
    {"fan.speed", "%", METRIC_FAN_DUTY, "fan0", 0.01},
    {"clocks.current.graphics clocks.gr pclk", "MHz", METRIC_FREQUENCY, "graphics", 1e6},
    {"clocks.current.sm clocks.sm", "MHz", METRIC_FREQUENCY, "sm", 1e6},
    {"clocks.current.memory clocks.mem mclk", "MHz", METRIC_FREQUENCY, "memory", 1e6},
    {"clocks.current.video clocks.video", "MHz", METRIC_FREQUENCY, "video", 1e6},
    {"clocks.max.graphics clocks.max.gr", "MHz", METRIC_FREQUENCY_MAX, "graphics", 1e6},
    {"clocks.max.sm", "MHz", METRIC_FREQUENCY_MAX, "sm", 1e6},
    {"clocks.max.memory clocks.max.mem", "MHz", METRIC_FREQUENCY_MAX, "memory", 1e6},
    {"pstate", "", METRIC_PERFORMANCE_STATE, NULL, 1},
    {"rxpci", "", METRIC_PCIE_TRAFFIC, "rx", MIB},
    {"txpci", "", METRIC_PCIE_TRAFFIC, "tx", MIB},
};
_Static_assert(COUNT_OF(FIGURES) <= SMI_MOST_FIGURES, "a row has room for each figure");

/* Of each group of columns that dmon's -s chooses. */
static const char DMON_FIRST_TITLES[] = "pwr sm mclk pviol fb sbecc rxpci";

/* Gives what follows dmon's or pmon's title "gpu": a blank, or a comma under --format csv. */
static const char *after_gpu_title(const char *start, const char *next_titles)
{
    for (const char *hash = strchr(start, '#'); hash; hash = strchr(hash + 1, '#')) {
        const char *gpu = memmem(hash, strcspn(hash, "\r\n"), "gpu", 3);
        const char *next = gpu ? gpu + 3 + strspn(gpu + 3, " ,;\t") : "";
        if (text_lists(next_titles, ' ', TEXT("%.*s", (int)strcspn(next, " ,;\t\r\n"), next)))
            return gpu + 3;
        hash += strcspn(hash, "\r\n") - 1;
    }
    return NULL;
}

static const char *find_dmon_separator(const char *start)
{
    return after_gpu_title(start, DMON_FIRST_TITLES);
}

static bool has_query_title(const char *text)
{
    static const char *const signs[] = {"power.draw",         "power.limit",     "utilization.gpu",
                                        "utilization.memory", "utilization.enc", "utilization.dec",
                                        "memory.used",        "memory.total",    "temperature.gpu",
                                        "temperature.memory", "clocks.current.", "fan.speed"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (strcasestr(text, signs[i]))
            return true;
    }
    return false;
}

bool smi_has_header(const char *start)
{
    return (!strchr(start, '{') && has_query_title(start)) || find_dmon_separator(start);
}

bool smi_is_other_output(const char *start)
{
    return !strchr(start, '{') && (strstr(start, "| NVIDIA-SMI ") || strstr(start, "=NVSMI LOG=") ||
                                   after_gpu_title(start, "pid"));
}

bool smi_may_be_rows(const char *start)
{
    const char *end = start + strcspn(start, "\r\n"), *comma = strpbrk(start, ",;\t");
    return !strchr(start, '{') && strpbrk(start, "0123456789") &&
           (isdigit((unsigned char)*start) || (comma && comma < end));
}

/* The title may have a unit, as in "power.draw [W]", or be the first of dmon's, as "#Date" is. */
static void place_column(struct smi_columns *columns, const char *title)
{
    char name[64];
    title = text_skip_blanks(title + (*title == '#'));
    text_format(name, sizeof name, "%.*s", (int)strcspn(title, " [("), title);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    columns->count++;
    for (size_t i = 0; i < SMI_TEXT_COUNT; i++) {
        if (!columns->texts[i] && text_lists(TEXT_NAMES[i], ' ', name))
            columns->texts[i] = columns->count;
    }
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++) {
        if (text_lists(FIGURES[i].names, ' ', name))
            columns->figures[i] = columns->count;
    }
}

static bool has_figures(const struct smi_columns *columns)
{
    static const size_t none[SMI_MOST_FIGURES];
    return memcmp(columns->figures, none, sizeof none) != 0;
}

/* A spreadsheet may have put the blank after each comma within quotes. */
static const char *cell_text(const struct csv_rows *cells, size_t cell)
{
    return text_skip_blanks(csv_rows_text(cells, cell));
}

/* A killed nvidia-smi leaves a line cut, and the next one appends its header right there. */
static bool follows_cut_line(const struct smi_columns *columns, const struct csv_rows *cells,
                             size_t *first)
{
    size_t title_count = columns->count + text_equal(columns->first_title, "#");
    if (!*columns->first_title || cells->count < title_count)
        return false;
    size_t cell = cells->count - title_count;
    const char *text = cell_text(cells, cell);
    size_t length = strlen(text), title_length = strlen(columns->first_title);
    bool has_figure = false;
    for (size_t i = 0; i < cell; i++)
        has_figure |= isdigit((unsigned char)*cell_text(cells, i)) != 0;
    if (length < title_length + !has_figure ||
        !text_equal(text + length - title_length, columns->first_title))
        return false;
    *first = cell;
    return true;
}

/* What a job prints between the rows may well have the words "mem" or "temp" of dmon's header. */
static bool may_be_header(const struct csv_rows *cells)
{
    for (size_t i = 0; i < cells->count; i++) {
        bool is_of_dmon = text_lists("gpu,#gpu,# gpu", ',', cell_text(cells, i)) &&
                          text_lists(DMON_FIRST_TITLES, ' ', cell_text(cells, i + 1));
        if (is_of_dmon || has_query_title(cell_text(cells, i)))
            return true;
    }
    return false;
}

/* Gives whether the line is a header, also if that is refused. */
static bool take_header(struct smi_columns *columns, const struct csv_rows *cells,
                        struct reader *reader)
{
    struct smi_columns header = {0};
    size_t first = 0;
    bool follows_cut = follows_cut_line(columns, cells, &first);
    text_copy(header.first_title, sizeof header.first_title,
              follows_cut ? columns->first_title : cell_text(cells, 0));
    if (!text_equal(header.first_title, "#"))
        place_column(&header, header.first_title);
    for (size_t i = first + 1; i < cells->count; i++)
        place_column(&header, cell_text(cells, i));
    if (!has_figures(&header) || !(follows_cut || may_be_header(cells)))
        return false;
    if (follows_cut)
        reader_note_damage(reader, reader->input.place);
    if (isdigit((unsigned char)*header.first_title))
        reader_refuse_line(reader,
                           "has '%s' in its header; remove what was put before each line, "
                           "such as a time or a task's number",
                           header.first_title);
    for (size_t i = 0; FIGURES[i].metric == METRIC_POWER; i++) {
        const char *title =
            header.figures[i] ? cell_text(cells, first + header.figures[i] - 1) : "";
        const char *unit = strpbrk(title, "[(");
        if (unit && toupper((unsigned char)unit[1]) != 'W')
            reader_refuse_line(reader, "has the column '%.60s', and nvidia-smi's power is in W",
                               title);
    }
    *columns = header;
    return true;
}

bool smi_rows_start(struct smi_columns *columns, struct csv_rows *cells, struct reader *reader)
{
    const char *start = text_input_peek(&reader->input), *given = reader->given_columns;
    const char *dmon_separator = find_dmon_separator(start);
    if (dmon_separator)
        *cells->separator = *dmon_separator;
    else if (given && text_lists(given, ',', "gpu") && !strchr(start, ','))
        *cells->separator = ' ';
    if (smi_has_header(start))
        return true;
    if (!given && smi_is_other_output(start))
        return reader_refuse_foreign(
            reader, "is an output of nvidia-smi that ergtop does not read. It reads dmon, and logs "
                    "such as that of --query-gpu=timestamp,index,power.draw --format=csv -l 1");
    if (!given)
        return reader_refuse_foreign(
            reader, "is no recording that ergtop knows. If it is a log of nvidia-smi without "
                    "its header, name its columns, as in --columns timestamp,index,power.draw");
    for (const char *title = given; title; title = strchr(title, ',')) {
        title += *title == ',';
        place_column(columns, TEXT("%.*s", (int)strcspn(title, ","), title));
    }
    if (!has_figures(columns))
        buffer_format(&reader->error, "--columns names no figure of nvidia-smi's that ergtop "
                                      "reads, such as power.draw or utilization.gpu");
    return has_figures(columns);
}

/* In place of a value stand words such as "[N/A]" and "[Not Supported]", or dmon's "-". */
static bool is_unknown(const char *text)
{
    return *text == '[' || !*text ||
           text_lists("N/A,-,ERR!,Not Supported,Unknown,Unknown Error", ',', text);
}

static bool take_figures(const struct smi_columns *columns, const struct csv_rows *cells,
                         struct smi_row *row)
{
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++) {
        size_t cell = columns->figures[i] - 1;
        const char *text = cell_text(cells, cell);
        row->figures[i] = csv_rows_amount(cells, cell, FIGURES[i].unit);
        if (FIGURES[i].metric == METRIC_PERFORMANCE_STATE && parse_numbered(text, "P", "") >= 0)
            row->figures[i] = parse_numbered(text, "P", "");
        if (isnan(row->figures[i]) && !is_unknown(text))
            return false;
    }
    return true;
}

/* A killed nvidia-smi leaves its last line cut, and "631.95 W" may then read "63". */
static bool is_cut(struct smi_columns *columns, const struct csv_rows *cells,
                   const struct text_input *input)
{
    const char *text = csv_rows_text(cells, cells->count - 1);
    size_t tail = strlen(text + strspn(text, "0123456789")), usual = columns->last_cell_tail;
    columns->last_cell_tail = is_unknown(text) ? 0 : tail;
    return input->lacks_line_end && !is_unknown(text) && tail < usual;
}

static bool take_row(struct smi_columns *columns, const struct csv_rows *cells,
                     struct reader *reader, struct smi_row *row)
{
    if (cells->width < columns->count || cells->count > columns->count ||
        !take_figures(columns, cells, row) || is_cut(columns, cells, &reader->input))
        return false;
    for (size_t i = 0; i < SMI_TEXT_COUNT; i++) {
        const char *text = cell_text(cells, columns->texts[i] - 1);
        text_copy(row->texts[i], sizeof row->texts[i], is_unknown(text) ? "" : text);
    }
    /* Columns that were named in the wrong order would make a GPU of each power. */
    if (reader->given_columns && strpbrk(row->texts[SMI_INDEX], ". "))
        return false;
    row->place = reader->input.place;
    row->time = (struct log_time){.seconds = NAN};
    if (!columns->texts[SMI_TIME])
        return true;
    struct short_text time = short_text("%s %s", row->texts[SMI_DATE], row->texts[SMI_TIME]);
    row->time = log_time_parse(text_skip_blanks(time.text));
    if (!isnan(row->time.seconds))
        return true;
    if (*row->texts[SMI_TIME] && !reader->has_seen_record && !reader->input.lacks_line_end)
        reader_refuse_line(reader,
                           "has the time '%s', and nvidia-smi writes 2026/03/01 09:12:40.250. If a "
                           "spreadsheet changed it, use the file as it was written",
                           text_skip_blanks(time.text));
    return false;
}

bool smi_rows_next(struct smi_columns *columns, struct csv_rows *cells, struct reader *reader,
                   struct smi_row *row)
{
    row->follows_header = false;
    cells->has_bare_text = true;
    while (!reader_failed(reader) && csv_rows_next(cells, &reader->input)) {
        bool is_comment = *csv_rows_text(cells, 0) == '#';
        if (!is_comment && take_row(columns, cells, reader, row))
            return true;
        if (take_header(columns, cells, reader))
            row->follows_header = true;
        else if (!is_comment)
            reader_note_damage(reader, reader->input.place);
    }
    return false;
}

double smi_row_power_w(const struct smi_row *row)
{
    double power_w = NAN;
    for (size_t i = 0; FIGURES[i].metric == METRIC_POWER; i++)
        power_w = isnan(row->figures[i]) ? power_w : row->figures[i];
    return power_w;
}

bool smi_figure_marks_gpu(size_t figure)
{
    enum metric metric = figure < COUNT_OF(FIGURES) ? FIGURES[figure].metric : METRIC_BUSY;
    return metric == METRIC_POWER || metric == METRIC_TEMPERATURE || metric == METRIC_MEMORY_USED ||
           metric == METRIC_MEMORY_TOTAL;
}

void smi_row_describe(const struct smi_row *row, struct erg_values *gpu)
{
    static const enum metric text_metrics[] = {[SMI_UUID] = METRIC_UUID,
                                               [SMI_NAME] = METRIC_NAME,
                                               [SMI_DRIVER_VERSION] = METRIC_DRIVER_VERSION};
    for (size_t i = 0; i < COUNT_OF(text_metrics); i++) {
        if (text_metrics[i] && *row->texts[i])
            values_set_text(gpu, text_metrics[i], row->texts[i]);
    }
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++)
        import_set(gpu, FIGURES[i].metric, FIGURES[i].label, row->figures[i] * FIGURES[i].scale);
    uint64_t number;
    if (parse_u64(row->texts[SMI_INDEX], &number))
        import_set(gpu, METRIC_INDEX, NULL, (double)number);
    if (parse_hex(row->texts[SMI_REASONS], &number))
        nv_name_throttle_reasons(gpu, number);
}
