#include "formats/read/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sources/pools.h"

/* jansson's values live in one arena, which is faster than the heap and bounds a line's memory. */
static struct arena json_arena;
static size_t used_bytes;

/* Ours comes early, as a command line in it could hold what marks another, but for a quoted key. */
static const struct format *const FORMATS[] = {
    &DATABASE_FORMAT,    &ROCPROF_JSON_FORMAT, &KINETO_FORMAT,     &NATIVE_FORMAT,
    &ROCPROF_CSV_FORMAT, &QMASSA_FORMAT,       &INTEL_JSON_FORMAT, &MACMON_FORMAT,
    &INTEL_CSV_FORMAT,   &KOKKOS_NVML_FORMAT,  &TEGRASTATS_FORMAT, &NVIDIA_SMI_FORMAT};

/* These lie beside the table of kernels, so a pattern such as *.csv names them too. */
static const char ROCPROF_TABLE[] =
    "is one of rocprofv3's tables without kernels; give its kernel_trace.csv";

/* Files that people may well try, and why they will not do. */
static const struct {
    const char *sign;
    const char *reason;
} REFUSALS[] = {
    {"\xFF\xFE", "is in UTF-16; save it as UTF-8"},
    {"\xFE\xFF", "is in UTF-16; save it as UTF-8"},
    {"Freq MHz ", "is intel_gpu_top's text, whose figures are rounded; record with its -J or -c"},
    {"id,parent_id,", "is one file of a Kokkos trace; give its folder"},
    {"timestamp_ns,domain,", "is one file of a Kokkos trace; give its folder"},
    {"name,type,start_time", "has the regions of a Kokkos run, and needs the run's "
                             "-nvml-power.csv beside it, with the names that they were given"},
    {"NVIDIA Tegra Profiler Report",
     "is a report of Nsight Systems; convert it with 'nsys export --type=sqlite FILE'"},
    {"\"Node_Id\",", ROCPROF_TABLE},
    {"\"Domain\",\"Function\",", ROCPROF_TABLE},
    {"\"Kind\",\"Direction\",", ROCPROF_TABLE},
    {"\"Name\",\"Calls\",\"TotalDurationNs\",", ROCPROF_TABLE},
};

static void *allocate(size_t size)
{
    used_bytes += size + sizeof(max_align_t) / 2;
    /* jansson overruns a buffer if one allocation fails and the next succeeds. */
    return used_bytes > READER_MOST_JSON_BYTES || json_arena.failed
               ? NULL
               : arena_alloc_raw(&json_arena, size);
}

static void leave(void *memory)
{
    (void)memory;
}

json_t *reader_parse_json(struct reader *reader, const char *text, size_t length)
{
    /* jansson overlooks a NUL that follows a number. */
    if (memchr(text, '\0', length))
        return NULL;
    json_set_alloc_funcs(allocate, leave);
    arena_reset(&json_arena);
    used_bytes = 0;
    json_error_t error;
    json_t *value = json_loadb(text, length, JSON_DECODE_INT_AS_REAL | JSON_DECODE_ANY, &error);
    if (used_bytes > READER_MOST_JSON_BYTES)
        reader_refuse_line(reader, "needs more than %d MiB of memory, which no recording's does",
                           READER_MOST_JSON_BYTES >> 20);
    else if (json_arena.failed)
        reader_fail(reader, ENOMEM);
    else if (!value && json_error_code(&error) == json_error_stack_overflow)
        reader_refuse_line(reader, "is nested more than %d deep, which no recording's is",
                           JSON_PARSER_MAX_DEPTH);
    return reader_failed(reader) ? NULL : value;
}

const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool member_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

double number_of_json(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static struct short_text name_place(struct line_place place)
{
    return place.number ? short_text("line %" PRIu64, place.number)
                        : short_text("the line at byte %" PRId64, place.offset);
}

bool reader_failed(const struct reader *reader)
{
    return reader->error.length || reader->error.failed;
}

bool reader_refuse_line(struct reader *reader, const char *format, ...)
{
    char fault[512];
    FORMAT_ARGUMENTS(fault, format);
    if (!reader_failed(reader))
        buffer_format(&reader->error, "%s of '%s' %s",
                      reader->input.fd < 0 ? "a line" : name_place(reader->input.place).text,
                      reader->path, fault);
    return false;
}

bool reader_fail(struct reader *reader, int error)
{
    if (error == EFBIG)
        return reader_refuse_line(reader, "is longer than %d MiB, which no recording's is",
                                  LONGEST_LINE_BYTES >> 20);
    if (error == EBADMSG)
        return reader_refuse_line(reader, "cannot be unpacked, as the gzip data is damaged there");
    if (!reader_failed(reader))
        buffer_format(&reader->error, "cannot read '%s': %s", reader->path, strerror(error));
    return false;
}

bool reader_pass_over(struct reader *reader, const char *reason)
{
    buffer_format(&reader->error, "'%s' %s", reader->path, reason);
    reader->is_no_recording = true;
    return false;
}

bool reader_refuse_foreign(struct reader *reader, const char *reason)
{
    reader->is_foreign = true;
    return reader_pass_over(reader, reason);
}

/* Of its first digits, so that line ends and spacing do not change it. */
static uint64_t take_fingerprint(const char *start)
{
    char digits[400], *end = digits;
    for (; *start && end < digits + sizeof digits - 1; start++) {
        if (*start >= '0' && *start <= '9')
            *end++ = *start;
    }
    *end = '\0';
    return text_hash(digits);
}

/* A file of no known kind is taken for ours, which may begin with damage. */
static bool choose_format(struct reader *reader)
{
    const char *start = text_input_peek(&reader->input);
    for (size_t i = 0; i < COUNT_OF(REFUSALS); i++) {
        if (text_after(start, REFUSALS[i].sign) && !INTEL_CSV_FORMAT.recognises(start))
            return REFUSALS[i].reason == ROCPROF_TABLE
                       ? reader_pass_over(reader, ROCPROF_TABLE)
                       : reader_refuse_foreign(reader, REFUSALS[i].reason);
    }
    reader->fingerprint = take_fingerprint(start);
    size_t i = 0;
    while (i < COUNT_OF(FORMATS) && !FORMATS[i]->recognises(start))
        i++;
    reader->format = i < COUNT_OF(FORMATS) ? FORMATS[i] : &NATIVE_FORMAT;
    return true;
}

bool reader_open(struct reader *reader, const char *path)
{
    *reader = (struct reader){.path = text_equal(path, "/dev/stdin") ? "standard input" : path};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        reader->format = &KOKKOS_FORMAT;
    else if (!text_input_open(&reader->input, path))
        return reader_fail(reader, reader->input.error);
    else if (!choose_format(reader))
        return false;
    reader->state = calloc(1, reader->format->state_size);
    return reader->state || reader_fail(reader, ENOMEM);
}

bool reader_open_lines(struct reader *reader, const char *path)
{
    *reader = (struct reader){
        .path = path, .format = &NATIVE_FORMAT, .state = calloc(1, NATIVE_FORMAT.state_size)};
    return reader->state || reader_fail(reader, ENOMEM);
}

bool reader_open_copy(struct reader *reader, int fd, const char *path)
{
    if (!reader_open_lines(reader, path))
        return false;
    return text_input_open_fd(&reader->input, dup(fd)) || reader_fail(reader, reader->input.error);
}

static void release_record(struct record *record)
{
    snapshot_free(record->snapshot);
    mark_batch_clear(&record->marks);
    *record = (struct record){.header.rank = -1, .exit_status = -1};
}

void reader_close(struct reader *reader)
{
    if (reader->state && reader->format->release)
        reader->format->release(reader->state);
    free(reader->state);
    text_input_close(&reader->input);
    release_record(&reader->record);
    arena_release(&json_arena);
    buffer_release(&reader->error);
    buffer_release(&reader->remark);
    *reader = (struct reader){0};
}

void reader_note_damage(struct reader *reader, struct line_place place)
{
    if (reader->damage.count < READER_LISTED_DAMAGE)
        reader->damage.first[reader->damage.count] = place;
    reader->damage.count++;
}

bool reader_accepts(struct reader *reader, const struct erg_snapshot *snapshot)
{
    if (!snapshot || snapshot->arena.failed)
        return reader_fail(reader, ENOMEM);
    size_t client_count = 0;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        client_count += device->clients.count + device->corrections.count;
    if (snapshot->devices.count > READER_MOST_DEVICES)
        return reader_refuse_line(reader, "has more than %d devices", READER_MOST_DEVICES);
    return client_count <= READER_MOST_CLIENTS ||
           reader_refuse_line(reader, "has more than %d clients", READER_MOST_CLIENTS);
}

static void parse_snapshot(struct erg_snapshot *snapshot)
{
    snapshot_parse_values(snapshot);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        pools_choose_main(device);
}

struct record *reader_next(struct reader *reader)
{
    release_record(&reader->record);
    bool has_record = !reader_failed(reader) && reader->format->next(reader);
    if (reader->record.marks.arena.failed)
        reader_fail(reader, ENOMEM);
    if (has_record && !reader_failed(reader)) {
        reader->has_seen_record = true;
        /* Importers set the typed members themselves. */
        if (reader->record.snapshot && reader->format == &NATIVE_FORMAT)
            parse_snapshot(reader->record.snapshot);
        reader->record.header.file = reader->path;
        return &reader->record;
    }
    if (reader->input.error)
        reader_fail(reader, reader->input.error);
    if (reader_failed(reader) || reader->has_seen_record || !reader->input.next.number)
        return NULL;
    if (reader->format != &NATIVE_FORMAT)
        reader_pass_over(reader, "holds no whole sample");
    else if (reader->damage.count)
        reader_refuse_foreign(
            reader,
            "is no recording of ergtop, nvidia-smi, tegrastats, intel_gpu_top, qmassa or macmon, "
            "and no timeline of PyTorch, Nsight Systems or rocprofv3");
    else
        reader_pass_over(reader, "is empty");
    return NULL;
}

struct record *reader_take_line(struct reader *reader, const char *text, size_t length)
{
    struct text_input *input = &reader->input;
    buffer_clear(&reader->error);
    *input =
        (struct text_input){-1, .has_ended = true, .line_end = '\n', .waiting = input->waiting};
    buffer_clear(&input->waiting);
    buffer_add_bytes(&input->waiting, text, length);
    return reader_next(reader);
}

bool reader_can_seek(const struct reader *reader)
{
    struct stat status;
    return reader->format == &NATIVE_FORMAT && !reader->input.is_gzip &&
           reader->input.line_end == '\n' && fstat(reader->input.fd, &status) == 0 &&
           S_ISREG(status.st_mode);
}

bool reader_seek(struct reader *reader, struct line_place place)
{
    buffer_clear(&reader->error);
    return text_input_seek(&reader->input, place) || reader_fail(reader, reader->input.error);
}

void reader_describe_damage(const struct reader *reader, struct buffer *out)
{
    uint64_t count = reader->damage.count;
    if (count)
        buffer_format(out, "skipped %" PRIu64 " damaged line%s of '%s'", count,
                      count == 1 ? "" : "s", reader->path);
    for (uint64_t i = 0; i < count && i < READER_LISTED_DAMAGE; i++)
        buffer_format(out, "%s%s", i ? ", " : ": ", name_place(reader->damage.first[i]).text);
    buffer_add(out, count > READER_LISTED_DAMAGE ? " and more" : "");
}
