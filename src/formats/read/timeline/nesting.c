/* Finds the ranges around an instant, and the forward operator of each backward one. */
#include <stdlib.h>

#include "formats/read/timeline/builder.h"

/* Ranges that overlap like roof tiles would make each search as long as the file. */
static const int MOST_STEPS_OUTWARDS = 256;
/* Modules are matched by their names, apart from the operators of any level. */
static const uint32_t LEVEL_OF_MODULES = UINT32_MAX;

struct forward {
    int pid;
    uint32_t level;
    uint32_t sequence;
    uint32_t place;
    int64_t from_ns;
};

typedef ARRAY(struct forward) forwards;

/* Until the ranges are nested, `parent` is the order in which they were added. */
static int by_thread_and_start(const void *first, const void *second)
{
    const struct kept_range *a = first, *b = second;
    if (a->thread != b->thread)
        return ORDER_OF(a->thread, b->thread);
    if (a->from_ns != b->from_ns)
        return ORDER_OF(a->from_ns, b->from_ns);
    return a->to_ns != b->to_ns ? ORDER_OF(b->to_ns, a->to_ns) : ORDER_OF(a->parent, b->parent);
}

/*
 * A checkpoint runs forward operators within a backward one, and their numbers may repeat those of
 * the main pass. Only an operator of its own level is therefore a backward one's match.
 */
static uint8_t level_within(const struct kept_range *outer, const struct kept_range *range)
{
    bool is_same_node = range->is_backward && range->sequence == outer->sequence;
    return outer->is_backward && !is_same_node ? outer->level + 1 : outer->level;
}

/* The parent is the last range to have begun of those still open, even if it ends earlier. */
static void find_parents(struct builder *builder)
{
    struct kept_range *ranges = builder->ranges.items;
    for (uint32_t i = 0; i < builder->ranges.count; i++) {
        uint32_t parent = i && ranges[i - 1].thread == ranges[i].thread ? i - 1 : BUILDER_NONE;
        while (parent != BUILDER_NONE && ranges[parent].to_ns <= ranges[i].from_ns)
            parent = ranges[parent].parent;
        ranges[i].parent = parent;
        ranges[i].level = parent == BUILDER_NONE ? 0 : level_within(&ranges[parent], &ranges[i]);
    }
}

static int compare_numbers(const struct forward *a, const struct forward *b)
{
    if (a->pid != b->pid)
        return ORDER_OF(a->pid, b->pid);
    return a->level != b->level ? ORDER_OF(a->level, b->level) : ORDER_OF(a->sequence, b->sequence);
}

static int by_number_and_start(const void *first, const void *second)
{
    const struct forward *a = first, *b = second;
    int order = compare_numbers(a, b);
    return order ? order : ORDER_OF(a->from_ns, b->from_ns);
}

static bool is_module(const struct builder *builder, const struct kept_range *range)
{
    return builder->names.items[range->name].kind == MARK_MODULE;
}

static struct forward describe(const struct builder *builder, uint32_t place)
{
    const struct kept_range *range = &builder->ranges.items[place];
    int pid = builder->threads.items[range->thread].pid;
    if (is_module(builder, range))
        return (struct forward){pid, LEVEL_OF_MODULES, range->name, place, range->from_ns};
    return (struct forward){pid, range->level, range->sequence, place, range->from_ns};
}

/* A module that a checkpoint runs again belongs where it stood in the forward pass. */
static bool looks_back(const struct builder *builder, const struct kept_range *range)
{
    return range->is_backward || (range->level && is_module(builder, range));
}

/* Operators that need no gradient show the next number too, so the last to have it made the node.
 */
static void link_backward(struct builder *builder, const forwards *all, uint32_t place)
{
    struct forward key = describe(builder, place);
    size_t after = ARRAY_LOWER_BOUND(all, &key, by_number_and_start);
    if (!after || !all->items || compare_numbers(&all->items[after - 1], &key))
        return;
    struct kept_range *range = &builder->ranges.items[place];
    range->forward = all->items[after - 1].place;
    uint32_t caller = builder->ranges.items[range->forward].thread;
    if (!range->level)
        builder->threads.items[range->thread].caller = caller;
}

void builder_nest_ranges(struct builder *builder)
{
    ARRAY_SORT(&builder->ranges, by_thread_and_start);
    find_parents(builder);
    const struct kept_range *ranges = builder->ranges.items;
    forwards all = {0};
    for (uint32_t i = 0; i < builder->ranges.count; i++) {
        if (looks_back(builder, &ranges[i]) ||
            (ranges[i].sequence == BUILDER_NONE && !is_module(builder, &ranges[i])))
            continue;
        struct forward forward = describe(builder, i);
        builder->arena.failed |= !ARRAY_APPEND(&all, &forward);
    }
    ARRAY_SORT(&all, by_number_and_start);
    for (uint32_t i = 0; i < builder->ranges.count; i++) {
        if (looks_back(builder, &ranges[i]))
            link_backward(builder, &all, i);
    }
    free(all.items);
}

uint32_t builder_find_range(const struct builder *builder, uint32_t thread, int64_t at_ns)
{
    struct kept_range key = {at_ns + 1, INT64_MAX, .thread = thread};
    size_t after = ARRAY_LOWER_BOUND(&builder->ranges, &key, by_thread_and_start);
    bool is_found = after && builder->ranges.items[after - 1].thread == thread;
    return is_found ? (uint32_t)after - 1 : BUILDER_NONE;
}

static bool holds(const struct kept_range *range, int64_t at_ns)
{
    return at_ns < range->to_ns || at_ns == range->from_ns;
}

/* Adds the ranges of that kind, from `place` outwards. */
static void gather(const struct builder *builder, uint32_t place, int64_t at_ns,
                   enum mark_kind kind, struct context *context)
{
    for (int step = 0; place != BUILDER_NONE && step < MOST_STEPS_OUTWARDS; step++) {
        const struct kept_range *range = &builder->ranges.items[place];
        if (holds(range, at_ns) && builder->names.items[range->name].kind == kind) {
            context->is_cut |= context->count == COUNT_OF(context->places);
            if (!context->is_cut)
                context->places[context->count++] = place;
        }
        place = range->parent;
    }
}

/* The innermost module around the instant counts, or else that of a backward operator within it. */
static void gather_modules(const struct builder *builder, uint32_t place, int64_t at_ns,
                           struct context *context)
{
    for (int step = 0; place != BUILDER_NONE && step < MOST_STEPS_OUTWARDS; step++) {
        const struct kept_range *range = &builder->ranges.items[place];
        bool is_linked = holds(range, at_ns) && range->forward != BUILDER_NONE;
        if (holds(range, at_ns) && is_module(builder, range) && !is_linked)
            break;
        at_ns = is_linked ? builder->ranges.items[range->forward].from_ns : at_ns;
        place = is_linked ? range->forward : range->parent;
    }
    gather(builder, place, at_ns, MARK_MODULE, context);
}

/* A thread that runs backward passes works within the annotations of the one that waits for it. */
void builder_find_context(const struct builder *builder, uint32_t place, int64_t at_ns,
                          struct context *context)
{
    context->count = 0;
    context->is_cut = false;
    if (place == BUILDER_NONE)
        return;
    uint32_t thread = builder->ranges.items[place].thread;
    uint32_t caller = builder->threads.items[thread].caller;
    gather(builder, place, at_ns, MARK_OPERATOR, context);
    gather_modules(builder, place, at_ns, context);
    gather(builder, place, at_ns, MARK_ANNOTATION, context);
    if (caller != BUILDER_NONE && caller != thread)
        gather(builder, builder_find_range(builder, caller, at_ns), at_ns, MARK_ANNOTATION,
               context);
}
