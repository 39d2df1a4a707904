#include "formats/read/import/calls.h"

#include <stdlib.h>

/* NULL if there is no room for another name. */
static const struct call_name *keep_name(struct calls *calls, struct call_name name)
{
    char key[MARK_NAME_MAX + 64];
    text_format(key, sizeof key, "%d %.40s %.*s", name.kind, name.device ? name.device : "",
                MARK_NAME_MAX, name.text);
    struct call_name *kept = index_find(&calls->names, key);
    if (kept || calls->names.count >= MARK_PATH_LIMIT)
        return kept;
    kept = index_add(&calls->names, &calls->arena, key, sizeof *kept);
    if (kept)
        *kept = (struct call_name){arena_format(&calls->arena, "%.*s", MARK_NAME_MAX, name.text),
                                   name.kind, arena_copy(&calls->arena, name.device)};
    return kept;
}

bool calls_add(struct calls *calls, struct call_name name, struct call call)
{
    call.name = keep_name(calls, name);
    return ARRAY_APPEND(&calls->list, &call) && !calls->arena.failed;
}

static int by_id(const void *a, const void *b)
{
    return ORDER_OF(((const struct call *)a)->id, ((const struct call *)b)->id);
}

static int by_parent_and_start(const void *first, const void *second)
{
    const struct call *a = first, *b = second;
    return a->parent_id != b->parent_id ? ORDER_OF(a->parent_id, b->parent_id)
                                        : ORDER_OF(a->from_ns, b->from_ns);
}

static int by_end(const void *first, const void *second)
{
    const struct call *a = first, *b = second;
    return a->to_ns != b->to_ns ? ORDER_OF(a->to_ns, b->to_ns) : ORDER_OF(b->depth, a->depth);
}

/* MARK_ROOT if there is no room, and then the call's time stays with its parent's. */
static uint32_t find_path(struct calls *calls, uint32_t parent, const struct call_name *name)
{
    struct mark_batch *batch = &calls->first;
    struct short_text key = short_text("%u %p", parent, (const void *)name);
    uint32_t *id = index_find(&calls->paths, key.text);
    if (!id && name && batch->paths.count + 1 < MARK_PATH_LIMIT) {
        struct mark_path *path = ARENA_PUSH(&batch->arena, &batch->paths);
        id = path ? index_add(&calls->paths, &calls->arena, key.text, sizeof *id) : NULL;
        if (id) {
            *id = (uint32_t)batch->paths.count;
            *path = (struct mark_path){*id, parent, name->kind, name->text, name->device};
        }
    }
    batch->faults[MARK_TOO_MANY_NAMES] += !id;
    return id ? *id : MARK_ROOT;
}

/* The calls are in the order of their ids. */
static struct call *find_parent(const struct calls *calls, const struct call *call)
{
    struct call key = {.id = call->parent_id};
    return bsearch(&key, calls->list.items, calls->list.count, sizeof key, by_id);
}

/* Its ancestors get theirs first. A call that is too deep, or in a circle, gets no path. */
static void give_path(struct calls *calls, struct call *call)
{
    struct call *chain[MARK_DEPTH_LIMIT];
    int count = 0;
    for (; call && !call->path && count < MARK_DEPTH_LIMIT; call = find_parent(calls, call))
        chain[count++] = call;
    uint32_t path = call ? call->path : MARK_ROOT;
    int depth = call ? call->depth + 1 : 0;
    if (count && depth + count > MARK_DEPTH_LIMIT) {
        calls->first.faults[MARK_TOO_DEEP]++;
        return;
    }
    while (count-- && (path = find_path(calls, path, chain[count]->name))) {
        chain[count]->path = path;
        chain[count]->depth = (uint16_t)depth++;
    }
}

/* Only the first span of a call counts the call. */
static void add_span(struct calls *calls, struct mark_sum *span, int64_t to_ns)
{
    span->length_ns = max_ns(to_ns - span->from_ns, 0);
    if (!span->length_ns && !span->calls)
        return;
    calls->arena.failed |= !ARRAY_APPEND(&calls->spans, span);
    span->calls = 0;
}

/* The time in the call and in none of its children, which stand together in order of time. */
static void add_own_time(struct calls *calls, const struct call *call)
{
    struct call key = {.parent_id = call->id};
    struct mark_sum span = {call->from_ns, .path = call->path, .calls = 1};
    for (size_t i = ARRAY_LOWER_BOUND(&calls->list, &key, by_parent_and_start);
         i < calls->list.count && calls->list.items[i].parent_id == call->id; i++) {
        const struct call *child = &calls->list.items[i];
        if (!child->path)
            continue;
        add_span(calls, &span, min_ns(child->from_ns, call->to_ns));
        span.from_ns = max_ns(span.from_ns, child->to_ns);
    }
    add_span(calls, &span, call->to_ns);
}

static int by_start_and_length(const void *first, const void *second)
{
    const struct call *a = first, *b = second;
    if (a->from_ns != b->from_ns)
        return ORDER_OF(a->from_ns, b->from_ns);
    return a->to_ns != b->to_ns ? ORDER_OF(b->to_ns, a->to_ns) : ORDER_OF(a->id, b->id);
}

void calls_find_parents(struct calls *calls)
{
    ARRAY_SORT(&calls->list, by_start_and_length);
    struct call *list = calls->list.items;
    for (size_t i = 0; i < calls->list.count; i++) {
        int64_t parent_id = (int64_t)i;
        while (parent_id && list[parent_id - 1].to_ns < list[i].to_ns)
            parent_id = list[parent_id - 1].parent_id;
        list[i].id = (int64_t)i + 1;
        list[i].parent_id = parent_id;
    }
}

bool calls_nest(struct calls *calls)
{
    ARRAY_SORT(&calls->list, by_id);
    ARRAY_EACH(struct call, call, &calls->list)
        give_path(calls, call);
    ARRAY_SORT(&calls->list, by_parent_and_start);
    ARRAY_EACH(const struct call, call, &calls->list) {
        if (call->path)
            add_own_time(calls, call);
    }
    ARRAY_SORT(&calls->list, by_end);
    ARRAY_SORT(&calls->spans, order_i64s);
    return !calls->arena.failed && !calls->first.arena.failed;
}

void calls_take(struct calls *calls, int64_t until_ns, struct mark_batch *batch)
{
    *batch = calls->first;
    calls->first = (struct mark_batch){0};
    mark_batch_take_spans(batch, &calls->spans, &calls->next_span, until_ns, until_ns);
    for (; calls->next_call < calls->list.count; calls->next_call++) {
        const struct call *call = &calls->list.items[calls->next_call];
        if (call->to_ns > until_ns)
            return;
        struct mark_event event = {call->from_ns, call->to_ns - call->from_ns, call->path,
                                   .depth = call->depth};
        if (call->path)
            mark_batch_add_event(batch, event);
    }
}

void calls_release(struct calls *calls)
{
    mark_batch_clear(&calls->first);
    index_release(&calls->names);
    index_release(&calls->paths);
    arena_release(&calls->arena);
    free(calls->list.items);
    free(calls->spans.items);
}
