/* Growable arrays of any element type, on the heap or in an arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct arena;

/* All zeroes is an empty array. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

typedef ARRAY(const char *) text_list;

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may well be pointers */
#define ARRAY_ITEM_SIZE(array) (sizeof *(array)->items)

/* Each of these gives the new element, zeroed, or NULL without memory. Older elements may move. */
#define ARENA_INSERT(arena, array, index)                                                          \
    array_insert(arena, &(array)->items, &(array)->count, &(array)->capacity,                      \
                 ARRAY_ITEM_SIZE(array), index)
#define ARENA_PUSH(arena, array) ARENA_INSERT(arena, array, (array)->count)
#define ARRAY_INSERT(array, index) ARENA_INSERT(NULL, array, index)
#define ARRAY_PUSH(array) ARENA_PUSH(NULL, array)

/* The same for a copy of *item, which lies outside the array. The `?:` only checks its type. */
#define ARENA_APPEND(arena, array, ...)                                                            \
    array_append(arena, &(array)->items, &(array)->count, &(array)->capacity,                      \
                 ARRAY_ITEM_SIZE(array), 1 ? (__VA_ARGS__) : (array)->items)
#define ARRAY_APPEND(array, ...) ARENA_APPEND(NULL, array, __VA_ARGS__)

/* In a sorted array: the element that equals *item, or else a copy of that in its place. */
#define ARENA_INTERN(arena, array, compare, ...)                                                   \
    array_intern(arena, &(array)->items, &(array)->count, &(array)->capacity,                      \
                 ARRAY_ITEM_SIZE(array), 1 ? (__VA_ARGS__) : (array)->items, compare)

#define ARRAY_REMOVE(array, index)                                                                 \
    array_remove((array)->items, &(array)->count, ARRAY_ITEM_SIZE(array), index, 1)
#define ARRAY_REMOVE_FIRST(array, how_many)                                                        \
    array_remove((array)->items, &(array)->count, ARRAY_ITEM_SIZE(array), 0, how_many)
#define ARRAY_SORT(array, compare)                                                                 \
    array_sort((array)->items, (array)->count, ARRAY_ITEM_SIZE(array), compare)

/* In a sorted array: the index of the first element that is not below *key. */
#define ARRAY_LOWER_BOUND(array, key, compare)                                                     \
    array_lower_bound((array)->items, (array)->count, ARRAY_ITEM_SIZE(array), key, compare)

/* The element that equals *key, or NULL. ARRAY_SEARCH is for a sorted array. */
#define ARRAY_SEARCH(array, key, compare)                                                          \
    array_search((array)->items, (array)->count, ARRAY_ITEM_SIZE(array), key, compare)
#define ARRAY_FIND(array, key, compare)                                                            \
    array_find((array)->items, (array)->count, ARRAY_ITEM_SIZE(array), key, compare)
#define TABLE_FIND(table, key, compare)                                                            \
    array_find(table, COUNT_OF(table), sizeof *(table), key, compare)

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them */
#define ARRAY_EACH(type, item, array)                                                              \
    for (type *item = (array)->items; item && item < (array)->items + (array)->count; item++)

/* Removes the elements for which `condition`, an expression in `item`, is false. */
#define ARRAY_KEEP(type, item, array, condition)                                                   \
    do {                                                                                           \
        size_t kept_count = 0;                                                                     \
        ARRAY_EACH(type, item, array) {                                                            \
            if (condition)                                                                         \
                (array)->items[kept_count++] = *item;                                              \
        }                                                                                          \
        (array)->count = kept_count;                                                               \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* -1, 0 or 1, for comparison functions. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

typedef int compare_fn(const void *a, const void *b);

/* These also order structs by their first member. A text is a pointer, and a name a char array. */
compare_fn order_ints, order_unsigneds, order_i64s, order_u64s, order_doubles, order_texts,
    order_names;

void *array_insert(struct arena *arena, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size, size_t index);
void *array_append(struct arena *arena, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size, const void *item);
void *array_intern(struct arena *arena, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size, const void *item, compare_fn *compare);
void array_remove(void *items, size_t *count, size_t item_size, size_t index, size_t how_many);
void array_sort(void *items, size_t count, size_t item_size, compare_fn *compare);
size_t array_lower_bound(const void *items, size_t count, size_t item_size, const void *key,
                         compare_fn *compare);
void *array_search(const void *items, size_t count, size_t item_size, const void *key,
                   compare_fn *compare);
void *array_find(const void *items, size_t count, size_t item_size, const void *key,
                 compare_fn *compare);

/* Adds a copy of the text, unless that is NULL. Gives whether it did. */
bool text_list_add(text_list *list, struct arena *arena, const char *text);
