#include "formats/read/import/kokkos_tables.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/files/input_files.h"
#include "base/parse.h"
#include "formats/read/import/import.h"

enum {
    MOST_COLUMNS = 6,
    MOST_ROWS = 1000000
};

struct table_file {
    const char *name;
    const char *titles[MOST_COLUMNS + 1];
    /* `cells` are in the order of the titles. False for a damaged row. */
    bool (*add_row)(struct kokkos_tables *tables, struct reader *reader, struct csv_rows *row,
                    const size_t *cells);
    bool is_optional;
};

/* A spreadsheet may have added ".0". */
static bool parse_whole(const char *text, int64_t *number)
{
    uint64_t whole;
    if (!scan_u64(&text, &whole) || whole > INT64_MAX)
        return false;
    *number = (int64_t)whole;
    return !*text || ((*text == '.' || *text == ',') && strlen(text) <= 3 &&
                      !text[1 + strspn(text + 1, "0")]);
}

static bool parse_time(struct reader *reader, const char *text, int64_t *time_ns)
{
    if (strpbrk(text, "eE") && strchr(text, '+'))
        return reader_refuse_line(reader,
                                  "has the time %.20s, which a spreadsheet has rounded; "
                                  "use the file as it was written",
                                  text);
    return parse_whole(text, time_ns) && *time_ns > 0 &&
           seconds_of(*time_ns) < LATEST_MONOTONIC_S - 10;
}

static enum mark_kind kind_of(const char *category)
{
    for (enum mark_kind kind = MARK_PARALLEL_FOR; kind <= MARK_DEEP_COPY; kind++) {
        if (strcasecmp(category, MARK_KIND_NAMES[kind]) == 0)
            return kind;
    }
    return MARK_REGION;
}

/* The cells are the name, the kind, the start and the end. */
static bool add_call(struct kokkos_tables *tables, struct reader *reader,
                     const struct csv_rows *row, const size_t *cells, struct call call)
{
    if (!parse_time(reader, csv_rows_text(row, cells[2]), &call.from_ns) ||
        !parse_time(reader, csv_rows_text(row, cells[3]), &call.to_ns) || call.to_ns < call.from_ns)
        return false;
    if (tables->calls.list.count == MOST_ROWS)
        return reader_refuse_line(reader, "is past the limit of %d events", MOST_ROWS);
    struct call_name name = {csv_rows_text(row, cells[0]),
                             .kind = kind_of(csv_rows_text(row, cells[1]))};
    if (name.kind != MARK_REGION)
        name.device = tables->runs_on_host ? MARK_ON_HOST : MARK_ON_SOME_GPU;
    return calls_add(&tables->calls, name, call) || reader_fail(reader, ENOMEM);
}

static bool add_event(struct kokkos_tables *tables, struct reader *reader, struct csv_rows *row,
                      const size_t *cells)
{
    struct call call = {0};
    return parse_whole(csv_rows_text(row, cells[0]), &call.id) && call.id > 0 &&
           parse_whole(csv_rows_text(row, cells[1]), &call.parent_id) &&
           add_call(tables, reader, row, cells + 2, call);
}

/* The connector quotes no name, so the commas of a C++ type move the other cells along. */
static bool add_connector_call(struct kokkos_tables *tables, struct reader *reader,
                               struct csv_rows *row, const size_t *cells)
{
    if (cells[0] == 0 && row->count > tables->title_count)
        csv_rows_join_first(row, row->count - tables->title_count + 1);
    struct call call = {.id = (int64_t)tables->calls.list.count + 1};
    return add_call(tables, reader, row, cells, call);
}

static struct kokkos_sensor *find_sensor(struct kokkos_tables *tables, const char *id,
                                         enum device_kind kind)
{
    struct kokkos_sensor *known = ARRAY_FIND(&tables->sensors, &id, order_texts);
    if (known)
        return known;
    return ARENA_APPEND(
        &tables->arena, &tables->sensors,
        &(struct kokkos_sensor){.id = arena_copy(&tables->arena, id), .kind = kind});
}

static bool keep_reading(struct kokkos_tables *tables, struct reader *reader,
                         struct kokkos_sensor *sensor, const struct kokkos_reading *reading)
{
    if (tables->sensors.count > READER_MOST_DEVICES || tables->reading_count++ == MOST_ROWS)
        return reader_refuse_line(reader, "is past the limit of %d devices or %d readings",
                                  READER_MOST_DEVICES, MOST_ROWS);
    return (sensor && ARRAY_APPEND(&sensor->readings, reading)) || reader_fail(reader, ENOMEM);
}

static bool add_reading(struct kokkos_tables *tables, struct reader *reader, struct csv_rows *row,
                        const size_t *cells)
{
    static const struct {
        const char *domain, *prefix;
        enum device_kind kind;
    } domains[] = {{"GPU", "gpu", DEVICE_KIND_GPU},
                   {"CPU_PKG", "cpu", DEVICE_KIND_CPU},
                   {"CPU_DRAM", "dram", DEVICE_KIND_CPU},
                   {"NODE", NULL, DEVICE_KIND_SYSTEM}};
    size_t i = 0;
    while (i < COUNT_OF(domains) &&
           strcasecmp(domains[i].domain, csv_rows_text(row, cells[1])) != 0)
        i++;
    int64_t number;
    struct kokkos_reading reading = {.watts = csv_rows_number(row, cells[3])};
    if (!parse_time(reader, csv_rows_text(row, cells[0]), &reading.time_ns) ||
        i == COUNT_OF(domains) || !parse_whole(csv_rows_text(row, cells[2]), &number) ||
        !metric_is_plausible(METRIC_POWER, reading.watts))
        return false;
    struct kokkos_sensor *sensor = find_sensor(
        tables, domains[i].prefix ? TEXT("%s%" PRId64, domains[i].prefix, number) : "system",
        domains[i].kind);
    return keep_reading(tables, reader, sensor, &reading);
}

/* The connector adds up the power of all the node's GPUs. */
static bool add_connector_reading(struct kokkos_tables *tables, struct reader *reader,
                                  struct csv_rows *row, const size_t *cells)
{
    struct kokkos_reading reading = {.watts = csv_rows_number(row, cells[1])};
    return parse_time(reader, csv_rows_text(row, cells[0]), &reading.time_ns) &&
           metric_is_plausible(METRIC_POWER, reading.watts) &&
           keep_reading(tables, reader, find_sensor(tables, "gpus", DEVICE_KIND_GPU), &reading);
}

static bool find_columns(struct reader *reader, const struct table_file *file,
                         const struct csv_rows *header, size_t *cells)
{
    for (size_t i = 0; file->titles[i]; i++) {
        cells[i] = csv_rows_find(header, file->titles[i]);
        if (cells[i] == header->count)
            return reader_refuse_line(reader, "has no column '%s'", file->titles[i]);
    }
    return true;
}

static void read_rows(struct kokkos_tables *tables, struct reader *reader,
                      const struct table_file *file)
{
    struct csv_rows row = {.has_bare_text = reader->format != &KOKKOS_FORMAT};
    size_t cells[MOST_COLUMNS] = {0};
    bool has_header =
        csv_rows_next(&row, &reader->input) && find_columns(reader, file, &row, cells);
    tables->title_count = row.count;
    while (has_header && !reader_failed(reader) && csv_rows_next(&row, &reader->input)) {
        bool repeats_header = text_equal(csv_rows_text(&row, cells[0]), file->titles[0]);
        if (repeats_header || file->add_row(tables, reader, &row, cells))
            continue;
        if (!reader_failed(reader) && memchr(row.text.bytes, '\n', row.text.length))
            reader_refuse_line(reader, "has a quote that takes in the rows after it");
        reader_note_damage(reader, reader->input.place);
    }
    buffer_release(&row.text);
}

static void read_metadata(struct kokkos_tables *tables, struct reader *reader)
{
    struct buffer text = {0};
    for (char *line;
         text.length < INPUT_BLOCK_BYTES && (line = text_input_next(&reader->input, &(size_t){0}));)
        buffer_add(&text, line);
    tables->arena.failed |= text.failed;
    const json_t *object = reader_parse_json(reader, buffer_text(&text), text.length);
    buffer_release(&text);
    const char *version = member_text(object, "spec_version");
    double rank = import_number(object, "mpi_rank");
    if (!object)
        reader_note_damage(reader, reader->input.place);
    if (version && !text_after(version, "1."))
        reader_refuse_line(reader, "is of version %.20s, and this ergtop reads 1.x", version);
    tables->program = arena_copy(&tables->arena, member_text(object, "app_name"));
    tables->host = arena_copy(&tables->arena, member_text(object, "hostname"));
    static const char *const host_backends[] = {"Serial", "OpenMP", "Threads", "HPX"};
    const char *backend = member_text(object, "kokkos_backend");
    for (size_t i = 0; backend && i < COUNT_OF(host_backends); i++)
        tables->runs_on_host |= strcasecmp(backend, host_backends[i]) == 0;
    tables->rank = rank >= 0 && rank <= READER_MOST_RANKS ? (int)rank : -1;
    tables->is_simulated = member_flag(object, "simulated");
}

/* Its damage goes into the remark. */
static void close_file(struct reader *reader, const struct table_file *file)
{
    if (reader->input.error && (!file->is_optional || reader->input.error != ENOENT))
        reader_fail(reader, reader->input.error);
    buffer_add(&reader->remark, reader->damage.count && reader->remark.length ? "; " : "");
    reader_describe_damage(reader, &reader->remark);
    reader->damage.count = 0;
    text_input_close(&reader->input);
}

/* While it is read, the reader names the file. */
static void read_file(struct kokkos_tables *tables, struct reader *reader,
                      const struct table_file *file, const char *path)
{
    const char *given_path = reader->path;
    reader->path = path;
    bool is_open = reader->path && text_input_open(&reader->input, reader->path);
    if (is_open) {
        text_input_peek(&reader->input);
        if (file->add_row)
            read_rows(tables, reader, file);
        else
            read_metadata(tables, reader);
    }
    close_file(reader, file);
    reader->path = given_path;
}

static void read_folder(struct kokkos_tables *tables, struct reader *reader)
{
    static const struct table_file files[] = {
        {"metadata.json", {NULL}, NULL, .is_optional = true},
        {"events.csv",
         {"id", "parent_id", "name", "category", "start_ns", "end_ns"},
         .add_row = add_event},
        {"power_samples.csv",
         {"timestamp_ns", "domain", "device_id", "power_watts"},
         .add_row = add_reading}};
    for (size_t i = 0; i < COUNT_OF(files) && !reader_failed(reader); i++)
        read_file(tables, reader, &files[i],
                  arena_format(&tables->arena, "%s/%s", reader->path, files[i].name));
}

/* The reader has the file of power open, and those of the regions and kernels lie beside it. */
static void read_connector_files(struct kokkos_tables *tables, struct reader *reader)
{
    static const struct table_file power = {
        "power", {"time_epoch_ns", "power_w"}, .add_row = add_connector_reading};
    static const struct table_file calls = {
        NULL,
        {"name", "type", "start_time_epoch_ns", "end_time_epoch_ns"},
        add_connector_call,
        true};
    static const char *const kinds[] = {"regions", "kernels"};
    read_rows(tables, reader, &power);
    close_file(reader, &power);
    for (size_t i = 0; i < COUNT_OF(kinds) && !reader_failed(reader); i++) {
        struct file_path path;
        if (input_connector_sibling(reader->path, kinds[i], &path))
            read_file(tables, reader, &calls, arena_copy(&tables->arena, path.text));
    }
    calls_find_parents(&tables->calls);
}

bool kokkos_tables_read(struct kokkos_tables *tables, struct reader *reader)
{
    tables->rank = -1;
    if (reader->format == &KOKKOS_FORMAT)
        read_folder(tables, reader);
    else
        read_connector_files(tables, reader);
    if (reader_failed(reader))
        return false;
    return (!tables->arena.failed && calls_nest(&tables->calls)) || reader_fail(reader, ENOMEM);
}

void kokkos_tables_release(struct kokkos_tables *tables)
{
    ARRAY_EACH(struct kokkos_sensor, sensor, &tables->sensors)
        free(sensor->readings.items);
    calls_release(&tables->calls);
    arena_release(&tables->arena);
}
