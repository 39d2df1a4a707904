/* The Chrome traces of PyTorch's profiler. */
#include <limits.h>
#include <string.h>

#include "formats/read/timeline/json_stream.h"
#include "formats/read/timeline/timeline.h"

enum role {
    IS_RANGE,
    IS_PYTHON, /* of which only modules are wanted */
    IS_LAUNCH,
    IS_WORK
};

struct category {
    const char *name;
    enum role role;
    enum mark_kind kind;
};

/* Those with capitals are from before 2023. */
static const struct category CATEGORIES[] = {
    {"cpu_op", IS_RANGE, MARK_OPERATOR},      {"python_function", IS_PYTHON, MARK_MODULE},
    {"cuda_runtime", IS_LAUNCH, MARK_KERNEL}, {"kernel", IS_WORK, MARK_KERNEL},
    {"cuda_driver", IS_LAUNCH, MARK_KERNEL},  {"user_annotation", IS_RANGE, MARK_ANNOTATION},
    {"gpu_memcpy", IS_WORK, MARK_COPY},       {"gpu_memset", IS_WORK, MARK_COPY},
    {"xpu_runtime", IS_LAUNCH, MARK_KERNEL},  {"Operator", IS_RANGE, MARK_OPERATOR},
    {"Runtime", IS_LAUNCH, MARK_KERNEL},      {"Kernel", IS_WORK, MARK_KERNEL},
    {"Memcpy", IS_WORK, MARK_COPY},           {"Memset", IS_WORK, MARK_COPY}};

enum field {
    START,
    DURATION,
    PID,
    TID,
    CORRELATION,
    SEQUENCE,
    FORWARD_THREAD,
    DEVICE,
    STREAM,
    FIELD_COUNT,
    FIRST_ARGUMENT = CORRELATION
};

static const char *const KEYS[FIELD_COUNT] = {
    "ts",     "dur",   "pid", "tid", "correlation", "Sequence number", "Fwd thread id",
    "device", "stream"};

struct event {
    const struct category *category;
    bool is_complete; /* it has a start and a length, and is no flow or instant */
    unsigned known;   /* a bit for each field */
    int64_t numbers[FIELD_COUNT];
};

struct trace {
    struct builder *builder;
    struct event event;
    char name[MARK_LONG_NAME_MAX + 1];
};

static bool is_word(const char *text, size_t length, const char *word)
{
    return length && *text == *word && strlen(word) == length && !memcmp(text, word, length);
}

static bool is_key(const char *key, const char *word)
{
    return *key == *word && !strcmp(key, word);
}

static bool has(const struct event *event, enum field field)
{
    return event->known >> field & 1;
}

static int small_number(int64_t number)
{
    return number >= 0 && number <= INT_MAX ? (int)number : 0;
}

/* Times are in microseconds, whatever `displayTimeUnit` says. */
static void take_number(struct event *event, enum field first, enum field end, const char *key,
                        const char *text, size_t length)
{
    for (enum field field = first; field < end; field++) {
        if (is_key(key, KEYS[field]) &&
            json_stream_number(text, length, field <= DURATION ? 3 : 0, &event->numbers[field]))
            event->known |= 1U << field;
    }
}

static void take_member(struct trace *trace, const char *key, const char *text, size_t length)
{
    struct event *event = &trace->event;
    if (is_key(key, "name")) {
        length = length < MARK_LONG_NAME_MAX ? length : MARK_LONG_NAME_MAX;
        memcpy(trace->name, text, length);
        trace->name[length] = '\0';
    } else if (is_key(key, "ph")) {
        event->is_complete = is_word(text, length, "X");
    } else if (is_key(key, "cat")) {
        for (size_t i = 0; i < COUNT_OF(CATEGORIES) && !event->category; i++)
            event->category = is_word(text, length, CATEGORIES[i].name) ? &CATEGORIES[i] : NULL;
    } else {
        take_number(event, START, FIRST_ARGUMENT, key, text, length);
    }
}

static void take_heading(struct builder *builder, const struct json_stream *stream,
                         const char *text, size_t length)
{
    const char *key = stream->keys[stream->depth - 1];
    int64_t number = 0;
    json_stream_number(text, length, 0, &number);
    if (stream->depth == 1 && is_key(key, "baseTimeNanoseconds"))
        builder->base_ns = number;
    if (stream->depth == 1 && is_key(key, "host_name") && length && length < 256)
        builder->host = arena_format(&builder->arena, "%.*s", (int)length, text);
    if (stream->depth != 2 || !is_key(stream->keys[0], "distributedInfo"))
        return;
    if (is_key(key, "rank"))
        builder->rank = small_number(number);
    if (is_key(key, "world_size"))
        builder->ranks = small_number(number);
}

static void take_value(struct json_stream *stream, const char *text, size_t length)
{
    struct trace *trace = stream->context;
    if (stream->depth == 3 && is_key(stream->keys[0], "traceEvents"))
        take_member(trace, stream->keys[2], text, length);
    else if (stream->depth == 4 && is_key(stream->keys[2], "args"))
        take_number(&trace->event, FIRST_ARGUMENT, FIELD_COUNT, stream->keys[3], text, length);
    else if (stream->depth == 1 || stream->depth == 2)
        take_heading(trace->builder, stream, text, length);
}

static void add_event(struct builder *builder, const struct event *event, const char *name)
{
    const int64_t *numbers = event->numbers;
    int64_t from_ns = numbers[START], to_ns;
    if (__builtin_add_overflow(from_ns, numbers[DURATION], &to_ns))
        to_ns = INT64_MAX;
    int pid = small_number(numbers[PID]);
    uint64_t correlation = (uint64_t)numbers[CORRELATION];
    enum role role = event->category->role;
    enum mark_kind kind = event->category->kind;
    if (role == IS_LAUNCH)
        builder_add_launch(builder, &(struct launch){from_ns, pid, numbers[TID], correlation});
    else if (role == IS_WORK)
        builder_add_work(
            builder, &(struct gpu_work){from_ns, to_ns, 0,
                                        has(event, DEVICE) ? small_number(numbers[DEVICE]) : pid,
                                        (uint32_t)numbers[STREAM], correlation, kind, name});
    else if (role == IS_RANGE || text_after(name, "nn.Module: "))
        builder_add_range(builder, &(struct host_range){
                                       from_ns, to_ns, pid, numbers[TID], kind, name,
                                       has(event, SEQUENCE) && numbers[SEQUENCE] >= 0,
                                       numbers[FORWARD_THREAD] > 0, (uint32_t)numbers[SEQUENCE]});
}

static bool end_object(struct json_stream *stream)
{
    struct trace *trace = stream->context;
    const struct event *event = &trace->event;
    if (stream->depth != 2)
        return true;
    if (event->is_complete && event->category && has(event, START) && has(event, DURATION))
        add_event(trace->builder, event, trace->name);
    else if (event->is_complete && event->category)
        trace->builder->faults[MARK_LOST_SUMS]++;
    trace->event = (struct event){0};
    trace->name[0] = '\0';
    return !builder_has_failed(trace->builder);
}

static bool recognises(const char *start)
{
    return *start == '{' &&
           (strstr(start, "\"schemaVersion\":") || strstr(start, "\"traceEvents\":") ||
            strstr(start, "\"deviceProperties\":"));
}

static bool fill(struct reader *reader, struct builder *builder)
{
    struct trace trace = {.builder = builder};
    struct json_stream stream = {take_value, end_object, .context = &trace};
    return json_stream_read(&stream, reader);
}

const struct format KINETO_FORMAT = TIMELINE_FORMAT("pytorch", recognises, fill);
