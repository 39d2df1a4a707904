/* Finds a thing by a text, in constant time. */
#pragma once

#include "base/arena.h"

struct index_slot {
    const char *key;
    void *value;
};

/* All zeroes is empty. */
struct index {
    struct index_slot *slots;
    size_t slot_count;
    size_t count;
};

/* NULL if there is none. */
void *index_find(const struct index *index, const char *key);

/* Gives `size` zeroed bytes for a key that is not there, or NULL without memory. */
void *index_add(struct index *index, struct arena *arena, const char *key, size_t size);

/* Finds the key, or adds it as above. */
void *index_get(struct index *index, struct arena *arena, const char *key, size_t size);

void index_release(struct index *index);
