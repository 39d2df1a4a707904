#include "formats/read/import/kokkos_marks.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

static int by_id(const void *a, const void *b)
{
    return ORDER_OF(((const struct kokkos_event *)a)->id, ((const struct kokkos_event *)b)->id);
}

static int by_parent_and_start(const void *first, const void *second)
{
    const struct kokkos_event *a = first, *b = second;
    return a->parent_id != b->parent_id ? ORDER_OF(a->parent_id, b->parent_id)
                                        : ORDER_OF(a->from_ns, b->from_ns);
}

static int by_end(const void *a, const void *b)
{
    return ORDER_OF(((const struct kokkos_event *)a)->to_ns,
                    ((const struct kokkos_event *)b)->to_ns);
}

static int by_start(const void *a, const void *b)
{
    return ORDER_OF(((const struct mark_sum *)a)->from_ns, ((const struct mark_sum *)b)->from_ns);
}

static const char *device_of(const struct kokkos_tables *tables, enum mark_kind kind)
{
    static const char *const host_backends[] = {"Serial", "OpenMP", "Threads", "HPX"};
    for (size_t i = 0; tables->backend && kind != MARK_REGION && i < COUNT_OF(host_backends); i++) {
        if (strcasecmp(tables->backend, host_backends[i]) == 0)
            return MARK_ON_HOST;
    }
    return kind == MARK_REGION ? NULL : MARK_ON_SOME_GPU;
}

/* Without room for a path, the call's time stays with its parent's. */
static uint32_t find_path(struct kokkos_marks *marks, const struct kokkos_tables *tables,
                          uint32_t parent, uint32_t name)
{
    struct mark_batch *batch = &marks->first;
    struct short_text key = short_text("%u %u", parent, name);
    uint32_t *id = index_find(&marks->paths, key.text);
    if (!id && name < tables->names.count && batch->paths.count + 1 < MARK_PATH_LIMIT) {
        const struct kokkos_name *known = &tables->names.items[name];
        struct mark_path *path = ARENA_PUSH(&batch->arena, &batch->paths);
        id = path ? index_add(&marks->paths, &batch->arena, key.text, sizeof *id) : NULL;
        if (id)
            *path = (struct mark_path){*id = (uint32_t)batch->paths.count, parent, known->kind,
                                       known->text, device_of(tables, known->kind)};
    }
    batch->faults[MARK_TOO_MANY_NAMES] += !id;
    return id ? *id : MARK_ROOT;
}

static struct kokkos_event *find_parent(const struct kokkos_tables *tables,
                                        const struct kokkos_event *event)
{
    struct kokkos_event key = {.id = event->parent_id};
    size_t place = ARRAY_LOWER_BOUND(&tables->events, &key, by_id);
    return place < tables->events.count && tables->events.items[place].id == key.id
               ? &tables->events.items[place]
               : NULL;
}

/* The events are in the order of their ids. One that is too deep, or in a circle, gets no path. */
static void give_path(struct kokkos_marks *marks, const struct kokkos_tables *tables,
                      struct kokkos_event *event)
{
    struct kokkos_event *line[MARK_DEPTH_LIMIT];
    size_t count = 0;
    for (; event && !event->path; event = find_parent(tables, event)) {
        if (count == COUNT_OF(line)) {
            marks->first.faults[MARK_TOO_DEEP]++;
            return;
        }
        line[count++] = event;
    }
    uint32_t path = event ? event->path : MARK_ROOT;
    int depth = event ? event->depth + 1 : 0;
    marks->first.faults[MARK_TOO_DEEP] += count && depth + (int)count > MARK_DEPTH_LIMIT;
    while (count-- && depth < MARK_DEPTH_LIMIT &&
           (path = find_path(marks, tables, path, line[count]->name))) {
        line[count]->path = path;
        line[count]->depth = (uint16_t)depth++;
    }
}

static bool add_span(struct kokkos_marks *marks, struct mark_sum *span, int64_t to_ns)
{
    if (to_ns <= span->from_ns && !span->calls)
        return true;
    struct mark_sum *added = ARRAY_PUSH(&marks->spans);
    if (added)
        *added = (struct mark_sum){span->from_ns, max_ns(to_ns - span->from_ns, 0), span->path,
                                   span->calls};
    span->calls = 0;
    return added;
}

/* The time in the event and in none of its children, which stand together in order of time. */
static bool add_own_time(struct kokkos_marks *marks, const struct kokkos_tables *tables,
                         const struct kokkos_event *event)
{
    struct kokkos_event key = {.parent_id = event->id};
    struct mark_sum span = {event->from_ns, 0, event->path, 1};
    bool has_memory = true;
    for (size_t i = ARRAY_LOWER_BOUND(&tables->events, &key, by_parent_and_start);
         i < tables->events.count && tables->events.items[i].parent_id == event->id; i++) {
        const struct kokkos_event *child = &tables->events.items[i];
        if (!child->path)
            continue;
        has_memory &= add_span(marks, &span, min_ns(child->from_ns, event->to_ns));
        span.from_ns = max_ns(span.from_ns, child->to_ns);
    }
    return has_memory && add_span(marks, &span, event->to_ns);
}

bool kokkos_marks_make(struct kokkos_marks *marks, struct kokkos_tables *tables)
{
    bool has_memory = true;
    ARRAY_SORT(&tables->events, by_id);
    ARRAY_EACH(struct kokkos_event, event, &tables->events)
        give_path(marks, tables, event);
    ARRAY_SORT(&tables->events, by_parent_and_start);
    ARRAY_EACH(const struct kokkos_event, event, &tables->events)
        has_memory &= !event->path || add_own_time(marks, tables, event);
    ARRAY_SORT(&tables->events, by_end);
    ARRAY_SORT(&marks->spans, by_start);
    return has_memory && !marks->first.arena.failed;
}

/* A long span is passed on in pieces, as a fit takes marks and readings in step. */
void kokkos_marks_take(struct kokkos_marks *marks, const struct kokkos_tables *tables,
                       int64_t until_ns, struct mark_batch *batch)
{
    *batch = marks->first;
    marks->first = (struct mark_batch){0};
    for (; marks->next_span < marks->spans.count &&
           marks->spans.items[marks->next_span].from_ns <= until_ns;
         marks->next_span++) {
        struct mark_sum *open = ARRAY_PUSH(&marks->open_spans);
        batch->arena.failed |= !open;
        if (open)
            *open = marks->spans.items[marks->next_span];
    }
    size_t kept = 0;
    ARRAY_EACH(const struct mark_sum, span, &marks->open_spans) {
        struct mark_sum piece = *span;
        piece.length_ns = min_ns(span->length_ns, until_ns - span->from_ns);
        mark_batch_add_sum(batch, &batch->spans, piece);
        if (piece.length_ns < span->length_ns)
            marks->open_spans.items[kept++] =
                (struct mark_sum){until_ns, span->length_ns - piece.length_ns, span->path, 0};
    }
    marks->open_spans.count = kept;
    for (; marks->next_event < tables->events.count &&
           tables->events.items[marks->next_event].to_ns <= until_ns;
         marks->next_event++) {
        const struct kokkos_event *event = &tables->events.items[marks->next_event];
        if (event->path)
            mark_batch_add_event(batch,
                                 (struct mark_event){event->from_ns, event->to_ns - event->from_ns,
                                                     event->path, 0, event->depth});
    }
}

void kokkos_marks_release(struct kokkos_marks *marks)
{
    mark_batch_clear(&marks->first);
    index_release(&marks->paths);
    free(marks->spans.items);
    free(marks->open_spans.items);
}
