#include "plugins/nvtx/names.h"

#include <pthread.h>

#include "base/index.h"
#include "run/marks/mark.h"

enum {
    MOST_NAMES = 4 * MARK_PATH_LIMIT,
    LONGEST_CHARACTER = 4
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_is_handled = PTHREAD_ONCE_INIT;
static struct arena arena;
static struct index names;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void handle_fork(void)
{
    pthread_atfork(lock, unlock, unlock);
}

const struct nvtx_name *name_register(const char *text)
{
    static const struct nvtx_name overflow = {"(too many names)", TAG_NVTX_DEFAULT};
    struct utf8_name cut;
    text_copy(cut.text, sizeof cut.text, text ? text : "");
    pthread_once(&fork_is_handled, handle_fork);
    lock();
    struct nvtx_name *name = index_find(&names, cut.text);
    if (!name && names.count < MOST_NAMES &&
        (name = index_add(&names, &arena, cut.text, sizeof *name)))
        *name = (struct nvtx_name){arena_copy(&arena, cut.text), marks_new_tag()};
    unlock();
    return name ? name : &overflow;
}

/* The C library's conversion would follow the program's locale, which is most often ASCII. */
const char *name_from_wide(const wchar_t *wide, struct utf8_name *out)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    char *end = out->text;
    for (; wide && *wide && end + LONGEST_CHARACTER < out->text + sizeof out->text; wide++) {
        uint32_t code = (uint32_t)*wide <= 0x10FFFF ? (uint32_t)*wide : REPLACEMENT_CHARACTER;
        int more = (code > 0x7F) + (code > 0x7FF) + (code > 0xFFFF);
        *end++ = (char)(leads[more] | code >> 6 * more);
        while (more--)
            *end++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    }
    *end = '\0';
    return out->text;
}
