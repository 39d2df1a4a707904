#include "base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

enum {
    FIRST_CAPACITY = 4
};

static char *enlarge(struct arena *arena, char *items, size_t used_bytes, size_t wanted_bytes)
{
    if (!arena)
        return realloc(items, wanted_bytes);

    char *larger = arena_alloc(arena, wanted_bytes);
    if (larger && used_bytes)
        memcpy(larger, items, used_bytes);
    return larger;
}

void *array_insert(struct arena *arena, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size, size_t index)
{
    char *items;
    memcpy(&items, items_address, sizeof items);
    if (*count == *capacity) {
        size_t wanted = *capacity ? *capacity * 2 : FIRST_CAPACITY;
        items = enlarge(arena, items, *count * item_size, wanted * item_size);
        if (!items)
            return NULL;
        memcpy(items_address, &items, sizeof items);
        *capacity = wanted;
    }
    char *slot = items + index * item_size;
    memmove(slot + item_size, slot, (*count - index) * item_size);
    (*count)++;
    return memset(slot, 0, item_size);
}

void *array_append(struct arena *arena, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size, const void *item)
{
    void *slot = array_insert(arena, items_address, count, capacity, item_size, *count);
    return slot ? memcpy(slot, item, item_size) : NULL;
}

void *array_intern(struct arena *arena, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size, const void *item, compare_fn *compare)
{
    char *items;
    memcpy(&items, items_address, sizeof items);
    size_t index = array_lower_bound(items, *count, item_size, item, compare);
    if (index < *count && compare(items + index * item_size, item) == 0)
        return items + index * item_size;
    void *slot = array_insert(arena, items_address, count, capacity, item_size, index);
    return slot ? memcpy(slot, item, item_size) : NULL;
}

bool text_list_add(text_list *list, struct arena *arena, const char *text)
{
    const char *copy = arena_copy(arena, text);
    return copy && ARENA_APPEND(arena, list, &copy);
}

void array_remove(void *items, size_t *count, size_t item_size, size_t index, size_t how_many)
{
    if (!how_many)
        return;
    char *slot = (char *)items + index * item_size;
    *count -= how_many;
    memmove(slot, slot + how_many * item_size, (*count - index) * item_size);
}

void array_sort(void *items, size_t count, size_t item_size, compare_fn *compare)
{
    /* qsort may not be given the NULL of an empty array. */
    if (count > 1)
        qsort(items, count, item_size, compare);
}

size_t array_lower_bound(const void *items, size_t count, size_t item_size, const void *key,
                         compare_fn *compare)
{
    size_t low = 0;
    size_t high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare((const char *)items + middle * item_size, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *array_search(const void *items, size_t count, size_t item_size, const void *key,
                   compare_fn *compare)
{
    return count ? bsearch(key, items, count, item_size, compare) : NULL;
}

void *array_find(const void *items, size_t count, size_t item_size, const void *key,
                 compare_fn *compare)
{
    for (const char *item = items; count--; item += item_size) {
        if (compare(item, key) == 0)
            return (void *)item;
    }
    return NULL;
}

int order_ints(const void *a, const void *b)
{
    return ORDER_OF(*(const int *)a, *(const int *)b);
}

int order_unsigneds(const void *a, const void *b)
{
    return ORDER_OF(*(const unsigned *)a, *(const unsigned *)b);
}

int order_i64s(const void *a, const void *b)
{
    return ORDER_OF(*(const int64_t *)a, *(const int64_t *)b);
}

int order_u64s(const void *a, const void *b)
{
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

int order_doubles(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

/* NULL comes first. */
int order_texts(const void *a, const void *b)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    return first && second ? strcmp(first, second) : !second - !first;
}

int order_names(const void *a, const void *b)
{
    return strcmp(a, b);
}
