#include "plugins/kokkos/sections.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "run/marks/mark.h"

struct section {
    char *name; /* NULL for a free one */
    uint32_t next_id;
    uint32_t tag;
    bool is_running;
    struct thread_buffer *thread; /* that started it */
    uint32_t next_free;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_is_handled = PTHREAD_ONCE_INIT;
static ARRAY(struct section) sections; /* by id, from 1 */
static uint32_t first_free;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* What runs at a fork goes on running in the parent alone. */
static void unlock_in_child(void)
{
    ARRAY_EACH(struct section, section, &sections)
        section->is_running = false;
    unlock();
}

static void handle_fork(void)
{
    pthread_atfork(lock, unlock, unlock_in_child);
}

uint32_t section_create(const char *name, uint32_t next_id)
{
    pthread_once(&fork_is_handled, handle_fork);
    lock();
    struct section *section = first_free ? &sections.items[first_free - 1] : ARRAY_PUSH(&sections);
    uint32_t id = section ? (uint32_t)(section - sections.items) + 1 : 0;
    if (section) {
        first_free = section->next_free;
        *section = (struct section){.name = strndup(name ? name : "", MARK_NAME_MAX),
                                    .next_id = next_id,
                                    .tag = marks_new_tag()};
    }
    unlock();
    return id;
}

static uint32_t apply(uint32_t id, void (*action)(struct section *section))
{
    lock();
    struct section *section = id && id <= sections.count ? &sections.items[id - 1] : NULL;
    uint32_t next_id = section ? section->next_id : id;
    if (section && section->name)
        action(section);
    unlock();
    return next_id;
}

/* It nests within what its thread has open, so that kernels inside it keep all their energy. */
static void start(struct section *section)
{
    if (section->is_running)
        return;
    section->is_running = true;
    section->thread = mark_thread();
    mark_begin(section->tag, MARK_SECTION, TARGET_ALL, section->name);
}

static void stop(struct section *section)
{
    mark_end_on(section->is_running ? section->thread : NULL, section->tag);
    section->is_running = false;
}

static void destroy(struct section *section)
{
    if (section->is_running)
        stop(section);
    free(section->name);
    *section = (struct section){.next_free = first_free};
    first_free = (uint32_t)(section - sections.items) + 1;
}

uint32_t section_start(uint32_t id)
{
    return apply(id, start);
}

uint32_t section_stop(uint32_t id)
{
    return apply(id, stop);
}

uint32_t section_destroy(uint32_t id)
{
    return apply(id, destroy);
}
