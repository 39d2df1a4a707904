#include "base/index.h"

#include <stdlib.h>

static struct index_slot *slot_for(const struct index *index, const char *key)
{
    size_t place = (size_t)text_hash(key) % index->slot_count;
    while (index->slots[place].key && !text_equal(index->slots[place].key, key))
        place = (place + 1) % index->slot_count;
    return &index->slots[place];
}

void *index_find(const struct index *index, const char *key)
{
    return index->count ? slot_for(index, key)->value : NULL;
}

static bool grow(struct index *index)
{
    struct index larger = {.slot_count = index->slot_count * 2 + 31};
    larger.slots = calloc(larger.slot_count, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < index->slot_count; i++) {
        if (index->slots[i].key)
            *slot_for(&larger, index->slots[i].key) = index->slots[i];
    }
    free(index->slots);
    index->slots = larger.slots;
    index->slot_count = larger.slot_count;
    return true;
}

void *index_add(struct index *index, struct arena *arena, const char *key, size_t size)
{
    struct index_slot slot = {arena_copy(arena, key), arena_alloc(arena, size)};
    if (index->count * 2 >= index->slot_count && !grow(index))
        arena->failed = true;
    if (arena->failed)
        return NULL;
    *slot_for(index, key) = slot;
    index->count++;
    return slot.value;
}

void *index_get(struct index *index, struct arena *arena, const char *key, size_t size)
{
    void *value = index_find(index, key);
    return value ? value : index_add(index, arena, key, size);
}

void index_release(struct index *index)
{
    free(index->slots);
    *index = (struct index){0};
}
