/* libergtop-nvtx.so: NVTX v3's injection interface, as far as ranges use it. */
#include <pthread.h>

#include "plugins/nvtx/names.h"
#include "run/marks/mark.h"
#include "run/standalone.h"

enum {
    CALLBACK_TABLE = 1,
    CORE_MODULE = 1,
    CORE2_MODULE = 5
};

enum message_type {
    MESSAGE_ASCII = 1,
    MESSAGE_WIDE,
    MESSAGE_REGISTERED
};

struct attributes {
    uint16_t version;
    uint16_t size;
    uint32_t unused[7];
    int32_t message_type;
    const void *message;
};

typedef void (*handler)(void);

struct callback_table {
    size_t size;
    int (*get_module)(int module, handler ***slots, unsigned *count);
};

int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id));

static const char *message_of(const struct attributes *attributes, struct utf8_name *room)
{
    if (!attributes || attributes->size < sizeof *attributes || !attributes->message)
        return "";
    switch (attributes->message_type) {
    case MESSAGE_ASCII:
        return attributes->message;
    case MESSAGE_WIDE:
        return name_from_wide(attributes->message, room);
    case MESSAGE_REGISTERED:
        return ((const struct nvtx_name *)attributes->message)->text;
    default:
        return "";
    }
}

/* Two domains may use the same message for different things. */
static const char *name_of(const struct nvtx_name *domain, const struct attributes *attributes,
                           struct utf8_name room[2])
{
    const char *message = message_of(attributes, &room[0]);
    if (!domain)
        return message;
    text_format(room[1].text, sizeof room[1].text, "%s: %s", domain->text, message);
    return room[1].text;
}

static uint32_t tag_of(const struct nvtx_name *domain)
{
    return domain ? domain->tag : TAG_NVTX_DEFAULT;
}

static int push(uint32_t tag, const char *name)
{
    marks_note_timing(MARK_HOST_TIMES);
    struct utf8_name room;
    int depth = (int)mark_depth(tag);
    mark_begin(tag, MARK_NVTX_RANGE, TARGET_ALL, name_without_counters(name, &room));
    return depth;
}

static int domain_push(const struct nvtx_name *domain, const struct attributes *attributes)
{
    struct utf8_name room[2];
    return push(tag_of(domain), name_of(domain, attributes, room));
}

static int domain_pop(const struct nvtx_name *domain)
{
    return mark_end(tag_of(domain)) ? (int)mark_depth(tag_of(domain)) : -1;
}

static int push_attributes(const struct attributes *attributes)
{
    return domain_push(NULL, attributes);
}

static int push_text(const char *text)
{
    return push(TAG_NVTX_DEFAULT, text);
}

static int push_wide(const wchar_t *wide)
{
    struct utf8_name room;
    return push_text(name_from_wide(wide, &room));
}

static int pop(void)
{
    return domain_pop(NULL);
}

static uint64_t start_text(const char *text)
{
    marks_note_timing(MARK_HOST_TIMES);
    return mark_start_range(MARK_NVTX_RANGE, text);
}

static uint64_t domain_start(const struct nvtx_name *domain, const struct attributes *attributes)
{
    struct utf8_name room[2];
    return start_text(name_of(domain, attributes, room));
}

static uint64_t start_attributes(const struct attributes *attributes)
{
    return domain_start(NULL, attributes);
}

static uint64_t start_wide(const wchar_t *wide)
{
    struct utf8_name room;
    return start_text(name_from_wide(wide, &room));
}

static void domain_end(const struct nvtx_name *domain, uint64_t id)
{
    (void)domain;
    mark_end_range(id);
}

static const struct nvtx_name *register_wide(const wchar_t *wide)
{
    struct utf8_name room;
    return name_register(name_from_wide(wide, &room));
}

static const struct nvtx_name *domain_register_text(const struct nvtx_name *domain,
                                                    const char *text)
{
    (void)domain;
    return name_register(text);
}

static const struct nvtx_name *domain_register_wide(const struct nvtx_name *domain,
                                                    const wchar_t *wide)
{
    (void)domain;
    return register_wide(wide);
}

/* By NVTX's callback ids. A slot that is left alone does nothing. */
static const handler CORE_HANDLERS[] = {
    [4] = (handler)start_attributes, [5] = (handler)start_text,
    [6] = (handler)start_wide,       [7] = (handler)mark_end_range,
    [8] = (handler)push_attributes,  [9] = (handler)push_text,
    [10] = (handler)push_wide,       [11] = (handler)pop};
static const handler CORE2_HANDLERS[] = {
    [2] = (handler)domain_start,          [3] = (handler)domain_end,
    [4] = (handler)domain_push,           [5] = (handler)domain_pop,
    [10] = (handler)domain_register_text, [11] = (handler)domain_register_wide,
    [12] = (handler)name_register,        [13] = (handler)register_wide};

static bool fill(const struct callback_table *table, int module, const handler *handlers,
                 size_t count)
{
    handler **slots = NULL;
    unsigned slot_count = 0;
    if (!table->get_module(module, &slots, &slot_count) || !slots)
        return false;
    for (size_t id = 0; id < count && id < slot_count; id++) {
        if (handlers[id] && slots[id])
            *slots[id] = handlers[id];
    }
    return true;
}

static void start(void)
{
    standalone_start_unless_joined(true);
}

/* Each program and library that uses NVTX calls this, with tables of its own. */
int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    const struct callback_table *table = get_table(CALLBACK_TABLE);
    if (!table || table->size < sizeof *table)
        return 0;
    pthread_once(&started, start);
    fill(table, CORE2_MODULE, CORE2_HANDLERS, COUNT_OF(CORE2_HANDLERS));
    return fill(table, CORE_MODULE, CORE_HANDLERS, COUNT_OF(CORE_HANDLERS));
}
