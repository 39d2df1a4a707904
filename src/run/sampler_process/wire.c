#include "run/sampler_process/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

struct head {
    uint32_t type;
    uint32_t length;
};

static void add_message(struct buffer *out, enum message_type type, const void *bytes,
                        size_t length)
{
    buffer_add_bytes(out, &(struct head){type, (uint32_t)length}, sizeof(struct head));
    buffer_add_bytes(out, bytes, length);
}

void wire_add_text(struct buffer *out, enum message_type type, const char *text)
{
    add_message(out, type, text, strlen(text) + 1);
}

bool inbox_fill(struct inbox *inbox, int fd)
{
    char chunk[16384];
    buffer_drop_start(&inbox->bytes, inbox->taken);
    inbox->taken = 0;
    ssize_t length = recv(fd, chunk, sizeof chunk, MSG_DONTWAIT);
    if (length > 0)
        buffer_add_bytes(&inbox->bytes, chunk, (size_t)length);
    return length > 0 ? !inbox->bytes.failed : length < 0 && (errno == EAGAIN || errno == EINTR);
}

bool inbox_take(struct inbox *inbox, struct message *message)
{
    struct head head;
    size_t left = inbox->bytes.length - inbox->taken;
    if (left < sizeof head)
        return false;
    memcpy(&head, inbox->bytes.bytes + inbox->taken, sizeof head);
    if (left - sizeof head < head.length)
        return false;
    *message = (struct message){(enum message_type)head.type,
                                inbox->bytes.bytes + inbox->taken + sizeof head, head.length};
    inbox->taken += sizeof head + head.length;
    return true;
}

/*
 * One walk over a snapshot both writes and reads it, so that the two cannot disagree. Each function
 * gives back what it has written, or what it has read.
 */
struct walk {
    struct buffer *out; /* NULL for reading */
    const char *bytes;
    size_t left;
    struct arena *arena; /* the snapshot's; damage makes it fail, and nothing is read after that */
};

#define CARRY(walk, member) carry_bytes(walk, &(member), sizeof(member))

/* Carries the length of an array. In reading, it then has that many zeroed elements. */
#define CARRY_LENGTH(walk, array)                                                                  \
    ((array)->items = carry_length(walk, (array)->items, &(array)->count, &(array)->capacity,      \
                                   ARRAY_ITEM_SIZE(array)))

static const char *skip(struct walk *walk, size_t size)
{
    walk->arena->failed |= size > walk->left;
    if (walk->arena->failed)
        return NULL;
    walk->left -= size;
    walk->bytes += size;
    return walk->bytes - size;
}

static void carry_bytes(struct walk *walk, void *value, size_t size)
{
    if (walk->out) {
        buffer_add_bytes(walk->out, value, size);
        return;
    }
    const char *bytes = skip(walk, size);
    if (bytes)
        memcpy(value, bytes, size);
}

static uint32_t carry_number(struct walk *walk, size_t number)
{
    uint32_t carried = (uint32_t)number;
    CARRY(walk, carried);
    return carried;
}

static const char *carry_text(struct walk *walk, const char *text)
{
    size_t size = carry_number(walk, text ? strlen(text) + 1 : 0);
    if (!size)
        return NULL;
    if (walk->out) {
        buffer_add_bytes(walk->out, text, size);
        return text;
    }
    text = skip(walk, size);
    return text && !text[size - 1] ? arena_copy(walk->arena, text) : NULL;
}

static void *carry_length(struct walk *walk, void *items, size_t *count, size_t *capacity,
                          size_t item_size)
{
    size_t length = carry_number(walk, *count);
    if (walk->out || !length)
        return items;
    walk->arena->failed |= length > walk->left;
    items = walk->arena->failed ? NULL : arena_alloc(walk->arena, length * item_size);
    *count = *capacity = items ? length : 0;
    return items;
}

static void carry_values(struct walk *walk, struct erg_values *values)
{
    values->arena = walk->arena;
    CARRY_LENGTH(walk, &values->list);
    ARRAY_EACH(struct erg_value, value, &values->list) {
        value->metric = carry_number(walk, value->metric) % METRIC_COUNT;
        value->label = carry_text(walk, value->label);
        value->text = carry_text(walk, value->text);
        CARRY(walk, value->number);
    }
}

static void carry_missing(struct walk *walk, missing_readings *missing)
{
    CARRY_LENGTH(walk, missing);
    ARRAY_EACH(struct missing_reading, item, missing) {
        item->metric = carry_number(walk, item->metric) % METRIC_COUNT;
        item->label = carry_text(walk, item->label);
        item->title = carry_text(walk, item->title);
        item->cause = carry_text(walk, item->cause);
        item->loses_devices = carry_number(walk, item->loses_devices);
    }
}

static void carry_device(struct walk *walk, struct erg_device *device)
{
    carry_values(walk, &device->values);
    if (!walk->out)
        device_parse_values(device);
    device->main_pool = carry_text(walk, device->main_pool);
    device->visibility_variables = carry_text(walk, device->visibility_variables);
    CARRY(walk, device->traits);
    device->awaits_sensor = carry_number(walk, device->awaits_sensor);
    CARRY_LENGTH(walk, &device->points);
    ARRAY_EACH(struct energy_point, point, &device->points) {
        CARRY(walk, point->time_ns);
        CARRY(walk, point->joules);
        point->follows_gap = carry_number(walk, point->follows_gap);
    }
    CARRY_LENGTH(walk, &device->clients);
    ARRAY_EACH(struct erg_client, client, &device->clients) {
        CARRY(walk, client->key);
        client->serves_others = carry_number(walk, client->serves_others);
        carry_values(walk, &client->values);
    }
    carry_missing(walk, &device->missing);
}

static void carry_snapshot(struct walk *walk, struct erg_snapshot *snapshot)
{
    CARRY(walk, snapshot->wall_ns);
    CARRY(walk, snapshot->monotonic_ns);
    CARRY(walk, snapshot->elapsed_ns);
    CARRY(walk, snapshot->interval_ns);
    snapshot->is_simulated = carry_number(walk, snapshot->is_simulated);
    carry_values(walk, &snapshot->values);
    carry_missing(walk, &snapshot->missing);
    CARRY_LENGTH(walk, &snapshot->devices);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        carry_device(walk, device);
}

void wire_add_snapshot(struct buffer *out, struct erg_snapshot *snapshot)
{
    struct buffer body = {0};
    carry_snapshot(&(struct walk){.out = &body, .arena = &snapshot->arena}, snapshot);
    add_message(out, MESSAGE_SNAPSHOT, buffer_text(&body), body.length);
    out->failed |= body.failed;
    buffer_release(&body);
}

struct erg_snapshot *wire_read_snapshot(const struct message *message)
{
    struct erg_snapshot *snapshot = snapshot_new();
    if (!snapshot)
        return NULL;
    carry_snapshot(&(struct walk){NULL, message->bytes, message->length, &snapshot->arena},
                   snapshot);
    if (!snapshot->arena.failed)
        return snapshot;
    snapshot_free(snapshot);
    return NULL;
}
