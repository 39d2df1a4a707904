/* rocprofv3's JSON: an object for each process, whose records refer to its lists by number. */
#include <stdlib.h>
#include <string.h>

#include "formats/read/timeline/json_stream.h"
#include "formats/read/timeline/markers.h"
#include "formats/read/timeline/timeline.h"

enum {
    PROCESS_DEPTH = 2,
    AGENT_IS_GPU = 2,
    MOST_RECORDS = 1 << 25
};

enum list {
    AGENTS,
    SYMBOLS,
    MESSAGES,
    DISPATCHES,
    COPIES,
    CALLS,
    MARKERS,
    LIST_COUNT
};

/* Each list's keys in a process. */
static const char *const LISTS[LIST_COUNT][2] = {
    [AGENTS] = {"agents"},
    [SYMBOLS] = {"kernel_symbols"},
    [MESSAGES] = {"strings", "marker_api"},
    [DISPATCHES] = {"buffer_records", "kernel_dispatch"},
    [COPIES] = {"buffer_records", "memory_copy"},
    [CALLS] = {"buffer_records", "hip_api"},
    [MARKERS] = {"buffer_records", "marker_api"}};

/* An element has those of these that its list needs, so some share a place. */
enum field {
    ID, /* first, to sort by */
    START,
    END,
    CORRELATION,
    AGENT,
    STREAM,
    SOURCE = ID,
    THREAD = ID,
    TYPE = START,
    PCI_DOMAIN = END,
    LOCATION = CORRELATION,
    ORDINAL = AGENT,
    FIELD_COUNT = STREAM + 1
};

#define IN(list) (1U << (list))
#define RECORDS (IN(DISPATCHES) | IN(COPIES) | IN(CALLS) | IN(MARKERS))

static const struct {
    const char *key;
    enum field field;
    unsigned lists;
} FIELDS[] = {{"start_timestamp", START, RECORDS},
              {"end_timestamp", END, RECORDS},
              {"internal", CORRELATION, RECORDS},
              {"thread_id", THREAD, IN(CALLS) | IN(MARKERS)},
              {"kernel_id", ID, IN(DISPATCHES) | IN(SYMBOLS)},
              {"agent_id", AGENT, IN(DISPATCHES)},
              {"queue_id", STREAM, IN(DISPATCHES)},
              {"dst_agent_id", AGENT, IN(COPIES)},
              {"src_agent_id", SOURCE, IN(COPIES)},
              {"key", ID, IN(MESSAGES)},
              {"id", ID, IN(AGENTS)},
              {"type", TYPE, IN(AGENTS)},
              {"domain", PCI_DOMAIN, IN(AGENTS)},
              {"location_id", LOCATION, IN(AGENTS)}};

struct element {
    int64_t fields[FIELD_COUNT];
    const char *text;
};

/* The lists wait for the end of their process, as a tool may have put the keys in another order. */
struct walk {
    struct builder *builder;
    struct element element; /* that is being read */
    ARRAY(struct element) lists[LIST_COUNT];
    size_t element_count;
    struct arena texts;
    int64_t pid;
    bool has_kernels;
};

static bool recognises(const char *start)
{
    return *start == '{' &&
           text_after(start + 1 + strspn(start + 1, " \t\r\n"), "\"rocprofiler-sdk-tool\"");
}

static int depth_of_elements(enum list list)
{
    return PROCESS_DEPTH + (LISTS[list][1] ? 3 : 2);
}

/* The list in whose element the stream stands, or LIST_COUNT. */
static enum list find_list(const struct json_stream *stream)
{
    enum list list = 0;
    for (; list < LIST_COUNT; list++) {
        if (stream->depth >= depth_of_elements(list) &&
            text_equal(stream->keys[PROCESS_DEPTH], LISTS[list][0]) &&
            (!LISTS[list][1] || text_equal(stream->keys[PROCESS_DEPTH + 1], LISTS[list][1])))
            break;
    }
    return list;
}

/* The element's own key, without the objects that only wrap it; else "". */
static const char *find_key(const struct json_stream *stream, enum list list)
{
    int first = depth_of_elements(list), last = stream->depth - 1;
    if (last > first && text_equal(stream->keys[last], "handle"))
        last--;
    if (last > first && (text_equal(stream->keys[first], "dispatch_info") ||
                         text_equal(stream->keys[first], "correlation_id")))
        first++;
    return first == last ? stream->keys[last] : "";
}

static const char *copy_text(struct arena *arena, const char *text, size_t length)
{
    return arena_format(arena, "%.*s",
                        (int)(length < MARK_LONG_NAME_MAX ? length : MARK_LONG_NAME_MAX), text);
}

static void take_metadata(struct json_stream *stream, const char *text, size_t length)
{
    struct walk *walk = stream->context;
    int level = stream->depth - PROCESS_DEPTH;
    if (level < 2 || !text_equal(stream->keys[PROCESS_DEPTH], "metadata"))
        return;
    const char *key = stream->keys[stream->depth - 1];
    if (level == 2 && text_equal(key, "pid"))
        json_stream_number(text, length, 0, &walk->pid);
    if (level == 3 && text_equal(key, "hostname") && length)
        walk->builder->host = copy_text(&walk->builder->arena, text, length);
}

static void take_value(struct json_stream *stream, const char *text, size_t length)
{
    struct walk *walk = stream->context;
    enum list list = find_list(stream);
    if (list == LIST_COUNT) {
        take_metadata(stream, text, length);
        return;
    }
    const char *key = find_key(stream, list);
    if ((list == SYMBOLS && text_equal(key, "formatted_kernel_name")) ||
        (list == MESSAGES && text_equal(key, "value")))
        walk->element.text = copy_text(&walk->texts, text, length);
    for (size_t i = 0; *key && i < COUNT_OF(FIELDS); i++) {
        if (FIELDS[i].lists & IN(list) && text_equal(key, FIELDS[i].key))
            json_stream_number(text, length, 0, &walk->element.fields[FIELDS[i].field]);
    }
}

/* NULL for a CPU. */
static const struct element *find_gpu(const struct walk *walk, int64_t id)
{
    const struct element *agent = ARRAY_SEARCH(&walk->lists[AGENTS], &id, order_i64s);
    return agent && agent->fields[TYPE] == AGENT_IS_GPU ? agent : NULL;
}

static void add_work(struct walk *walk, const struct element *record, const struct element *gpu,
                     enum mark_kind kind, const char *name)
{
    builder_add_work(walk->builder,
                     &(struct gpu_work){record->fields[START], record->fields[END], (int)walk->pid,
                                        (int)gpu->fields[ORDINAL], (uint32_t)record->fields[STREAM],
                                        (uint64_t)record->fields[CORRELATION], kind, name});
}

static void add_kernels_and_copies(struct walk *walk)
{
    ARRAY_EACH(const struct element, dispatch, &walk->lists[DISPATCHES]) {
        const struct element *gpu = find_gpu(walk, dispatch->fields[AGENT]);
        const struct element *symbol =
            ARRAY_SEARCH(&walk->lists[SYMBOLS], &dispatch->fields[ID], order_i64s);
        if (!gpu) {
            walk->builder->refusal = "a kernel on a GPU that it does not list";
            return;
        }
        add_work(walk, dispatch, gpu, MARK_KERNEL, symbol ? symbol->text : NULL);
        walk->has_kernels = true;
    }
    ARRAY_EACH(const struct element, copy, &walk->lists[COPIES]) {
        const struct element *from = find_gpu(walk, copy->fields[SOURCE]);
        const struct element *to = find_gpu(walk, copy->fields[AGENT]);
        if (from || to)
            add_work(walk, copy, to ? to : from, MARK_COPY,
                     TEXT("Memcpy %cto%c", from ? 'D' : 'H', to ? 'D' : 'H'));
    }
}

static void add_launch(struct walk *walk, const struct element *call)
{
    builder_add_launch(walk->builder,
                       &(struct launch){call->fields[START], (int)walk->pid, call->fields[THREAD],
                                        (uint64_t)call->fields[CORRELATION]});
}

static void add_calls(struct walk *walk)
{
    ARRAY_EACH(const struct element, call, &walk->lists[CALLS])
        add_launch(walk, call);
    ARRAY_EACH(const struct element, marker, &walk->lists[MARKERS]) {
        const struct element *message =
            ARRAY_SEARCH(&walk->lists[MESSAGES], &marker->fields[CORRELATION], order_i64s);
        if (!message || !message->text || marker->fields[START] == marker->fields[END])
            continue;
        /* Where HIP's calls were not traced, a kernel has the correlation of the range around it.
         */
        add_launch(walk, marker);
        markers_add_range(walk->builder,
                          (struct host_range){marker->fields[START], marker->fields[END],
                                              (int)walk->pid, marker->fields[THREAD],
                                              .name = message->text});
    }
}

static void forget_process(struct walk *walk)
{
    for (size_t i = 0; i < LIST_COUNT; i++)
        free(walk->lists[i].items);
    walk->builder->arena.failed |= walk->texts.failed;
    arena_release(&walk->texts);
    *walk = (struct walk){walk->builder, .has_kernels = walk->has_kernels};
}

static void end_process(struct walk *walk)
{
    for (enum list list = AGENTS; list <= MESSAGES; list++)
        ARRAY_SORT(&walk->lists[list], order_i64s);
    int ordinal = 0;
    ARRAY_EACH(struct element, agent, &walk->lists[AGENTS]) {
        if (agent->fields[TYPE] != AGENT_IS_GPU)
            continue;
        agent->fields[ORDINAL] = ordinal;
        builder_identify_gpu(
            walk->builder, (int)walk->pid, ordinal++,
            rocm_pci_address(agent->fields[PCI_DOMAIN], agent->fields[LOCATION]).text);
    }
    add_kernels_and_copies(walk);
    add_calls(walk);
    forget_process(walk);
}

static void end_element(struct walk *walk, enum list list)
{
    walk->builder->arena.failed |= !ARRAY_APPEND(&walk->lists[list], &walk->element);
    walk->element = (struct element){0};
    if (++walk->element_count > MOST_RECORDS)
        walk->builder->refusal = "more than 33 million records of one process";
}

static bool end_object(struct json_stream *stream)
{
    struct walk *walk = stream->context;
    enum list list = find_list(stream);
    if (stream->depth == PROCESS_DEPTH)
        end_process(walk);
    else if (list < LIST_COUNT && stream->depth == depth_of_elements(list))
        end_element(walk, list);
    return !builder_has_failed(walk->builder);
}

static bool fill(struct reader *reader, struct builder *builder)
{
    struct walk walk = {builder, .pid = 0};
    builder->uses_boot_clock = true;
    bool is_whole =
        json_stream_read(&(struct json_stream){take_value, end_object, .context = &walk}, reader);
    forget_process(&walk);
    if (!is_whole)
        return false;
    return walk.has_kernels || builder_has_failed(builder) ||
           reader_pass_over(reader, ROCM_NO_KERNELS);
}

const struct format ROCPROF_JSON_FORMAT = TIMELINE_FORMAT("rocprofv3", recognises, fill);
