#include "plugins/nvtx/names.h"

#include <pthread.h>
#include <string.h>

#include "base/index.h"
#include "run/marks/mark.h"

enum {
    MOST_NAMES = 2 * MARK_PATH_LIMIT,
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

/* As emit_nvtx() writes them; the last two are those of PyTorch 1.0. Its sizes repeat, and stay. */
static size_t counter_length(const char *text)
{
    static const char *const labels[] = {", seq = ", ", op_id = ", ", seq=", ", stashed seq="};
    const char *value = text_after(text, ", input_op_ids = [");
    if (value) {
        value += strspn(value, "0123456789(),- ");
        return (size_t)(value - text) + (*value == ']');
    }
    for (size_t i = 0; !value && i < COUNT_OF(labels); i++)
        value = text_after(text, labels[i]);
    size_t digit_count = value ? strspn(value, "0123456789") : 0;
    if (!digit_count || (value[digit_count] && value[digit_count] != ','))
        return 0;
    return (size_t)(value - text) + digit_count;
}

const char *name_without_counters(const char *text, struct utf8_name *out)
{
    if (!text || !strchr(text, '='))
        return text;
    size_t length = 0;
    while (*text && length < MARK_NAME_MAX) {
        size_t skipped = *text == ',' ? counter_length(text) : 0;
        text += skipped;
        if (!skipped)
            out->text[length++] = *text++;
    }
    out->text[length] = '\0';
    return out->text;
}
