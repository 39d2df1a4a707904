#include "plugins/cupti/buffers.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "plugins/cupti/library.h"

enum {
    FEWEST_RECORDS = 4,
    MOST_RECORDS = 256,
    RECORD_BYTES = 256,
    SPARE_BYTES = 4096,
    MOST_BUFFERS = 4096 /* for a million kernels in the GPUs' queues */
};
static const int64_t QUICKLY_FILLED_NS = 100 * NS_PER_MS;
static const int64_t SLOWLY_FILLED_NS = 500 * NS_PER_MS;

struct record_buffer {
    struct record_buffer *next;
    size_t valid_size;
    uint8_t bytes[];
};

static struct record_buffer *_Atomic returned; /* the newest first */
static _Atomic int buffer_count;

/*
 * No flush gives a buffer with a kernel that has yet to end, so a busy GPU's come back only when
 * full. They are sized to fill within a second, as the fit waits only so long.
 */
static size_t choose_record_count(void)
{
    static _Atomic int64_t last_ns;
    static _Atomic size_t last_count = FEWEST_RECORDS;
    int64_t now_ns = clock_monotonic_ns(), took_ns = now_ns - atomic_exchange(&last_ns, now_ns);
    size_t count = last_count;
    if (took_ns > SLOWLY_FILLED_NS)
        count = FEWEST_RECORDS;
    else if (took_ns < QUICKLY_FILLED_NS && count < MOST_RECORDS)
        count *= 2;
    last_count = count;
    return count;
}

/* CUPTI counts the records for which it gets no buffer. */
void buffers_lend(uint8_t **bytes, size_t *size, size_t *most_records)
{
    *most_records = choose_record_count();
    size_t wanted = *most_records * RECORD_BYTES + SPARE_BYTES;
    struct record_buffer *buffer =
        buffer_count < MOST_BUFFERS ? malloc(sizeof *buffer + wanted) : NULL;
    buffer_count += buffer != NULL;
    *bytes = buffer ? buffer->bytes : NULL;
    *size = buffer ? wanted : 0;
}

void buffers_take_back(void *context, uint32_t stream, uint8_t *bytes, size_t size,
                       size_t valid_size)
{
    (void)context, (void)stream, (void)size;
    if (!bytes)
        return;
    struct record_buffer *buffer = (void *)(bytes - offsetof(struct record_buffer, bytes));
    buffer->valid_size = valid_size;
    buffer->next = returned;
    while (!atomic_compare_exchange_weak(&returned, &buffer->next, buffer))
        continue;
}

static struct record_buffer *reverse(struct record_buffer *list)
{
    struct record_buffer *reversed = NULL;
    while (list) {
        struct record_buffer *next = list->next;
        list->next = reversed;
        reversed = list;
        list = next;
    }
    return reversed;
}

void buffers_read(void (*visit)(const void *record))
{
    for (struct record_buffer *buffer = reverse(atomic_exchange(&returned, NULL)); buffer;) {
        void *record = NULL;
        while (buffer->valid_size && cupti.ActivityGetNextRecord(buffer->bytes, buffer->valid_size,
                                                                 &record) == CU_SUCCESS)
            visit(record);
        struct record_buffer *next = buffer->next;
        free(buffer);
        buffer_count--;
        buffer = next;
    }
}
