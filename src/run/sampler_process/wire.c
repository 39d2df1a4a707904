#include "run/sampler_process/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

struct head {
    uint32_t type;
    uint32_t length;
};

void wire_add(struct buffer *out, enum message_type type, const void *bytes, size_t length)
{
    buffer_add_bytes(out, &(struct head){type, (uint32_t)length}, sizeof(struct head));
    buffer_add_bytes(out, bytes, length);
}

void wire_add_text(struct buffer *out, enum message_type type, const char *text)
{
    wire_add(out, type, text, strlen(text) + 1);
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

#define PUT(out, value) buffer_add_bytes(out, &(value), sizeof(value))

static void put_count(struct buffer *out, size_t count)
{
    uint32_t short_count = (uint32_t)count;
    PUT(out, short_count);
}

static void put_text(struct buffer *out, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    put_count(out, size);
    buffer_add_bytes(out, text ? text : "", size);
}

static void put_values(struct buffer *out, const struct erg_values *values)
{
    put_count(out, values->list.count);
    ARRAY_EACH(const struct erg_value, value, &values->list) {
        put_count(out, value->metric);
        put_text(out, value->label);
        put_text(out, value->text);
        PUT(out, value->number);
    }
}

static void put_missing(struct buffer *out, const missing_readings *missing)
{
    put_count(out, missing->count);
    ARRAY_EACH(const struct missing_reading, item, missing) {
        put_count(out, item->metric);
        put_text(out, item->title);
        put_text(out, item->cause);
    }
}

static void put_device(struct buffer *out, const struct erg_device *device)
{
    put_values(out, &device->values);
    put_text(out, device->main_pool);
    put_text(out, device->visibility_variables);
    put_count(out, device->traits);
    put_count(out, device->awaits_sensor);
    put_count(out, device->points.count);
    ARRAY_EACH(const struct energy_point, point, &device->points) {
        PUT(out, point->time_ns);
        PUT(out, point->joules);
        put_count(out, point->follows_gap);
    }
    put_count(out, device->clients.count);
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        PUT(out, client->key);
        put_count(out, client->serves_others);
        put_values(out, &client->values);
    }
    put_missing(out, &device->missing);
}

void wire_add_snapshot(struct buffer *out, const struct erg_snapshot *snapshot)
{
    struct buffer body = {0};
    int64_t times_ns[] = {snapshot->wall_ns, snapshot->monotonic_ns, snapshot->elapsed_ns,
                          snapshot->interval_ns};
    PUT(&body, times_ns);
    put_count(&body, snapshot->is_simulated);
    put_values(&body, &snapshot->values);
    put_missing(&body, &snapshot->missing);
    put_count(&body, snapshot->devices.count);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        put_device(&body, device);
    wire_add(out, MESSAGE_SNAPSHOT, buffer_text(&body), body.length);
    out->failed |= body.failed;
    buffer_release(&body);
}

/* Once the arena has failed, which damage also makes it do, every count is 0. */
struct cursor {
    const char *bytes;
    size_t left;
    struct arena *arena;
};

static const char *skip(struct cursor *cursor, size_t size)
{
    cursor->arena->failed |= size > cursor->left;
    if (cursor->arena->failed)
        return NULL;
    cursor->left -= size;
    cursor->bytes += size;
    return cursor->bytes - size;
}

static void get(struct cursor *cursor, void *value, size_t size)
{
    const char *bytes = skip(cursor, size);
    if (bytes)
        memcpy(value, bytes, size);
}

static size_t get_count(struct cursor *cursor)
{
    uint32_t count = 0;
    get(cursor, &count, sizeof count);
    return count;
}

static enum metric get_metric(struct cursor *cursor)
{
    return (enum metric)(get_count(cursor) % METRIC_COUNT);
}

static const char *get_text(struct cursor *cursor)
{
    size_t size = get_count(cursor);
    const char *text = skip(cursor, size);
    return size && text && !text[size - 1] ? arena_copy(cursor->arena, text) : NULL;
}

static void get_values(struct cursor *cursor, struct erg_values *values)
{
    for (size_t left = get_count(cursor); left && !cursor->arena->failed; left--) {
        struct erg_value *value = ARENA_PUSH(cursor->arena, &values->list);
        if (!value)
            return;
        value->metric = get_metric(cursor);
        value->label = get_text(cursor);
        value->text = get_text(cursor);
        get(cursor, &value->number, sizeof value->number);
    }
}

static void get_missing(struct cursor *cursor, missing_readings *missing)
{
    for (size_t left = get_count(cursor); left && !cursor->arena->failed; left--) {
        struct missing_reading item = {.metric = get_metric(cursor)};
        item.title = get_text(cursor);
        item.cause = get_text(cursor);
        missing_add(missing, cursor->arena, &item);
    }
}

static void get_device(struct cursor *cursor, struct erg_device *device)
{
    get_values(cursor, &device->values);
    device_parse_values(device);
    device->main_pool = get_text(cursor);
    device->visibility_variables = get_text(cursor);
    device->traits = (unsigned)get_count(cursor);
    device->awaits_sensor = get_count(cursor);
    for (size_t left = get_count(cursor); left && !cursor->arena->failed; left--) {
        struct energy_point point = {0};
        get(cursor, &point.time_ns, sizeof point.time_ns);
        get(cursor, &point.joules, sizeof point.joules);
        point.follows_gap = get_count(cursor);
        device_add_point(device, point);
    }
    struct erg_client *client;
    for (size_t left = get_count(cursor);
         left && !cursor->arena->failed && (client = device_add_client(device)); left--) {
        get(cursor, &client->key, sizeof client->key);
        client->serves_others = get_count(cursor);
        get_values(cursor, &client->values);
    }
    get_missing(cursor, &device->missing);
}

struct erg_snapshot *wire_read_snapshot(const struct message *message)
{
    struct erg_snapshot *snapshot = snapshot_new();
    if (!snapshot)
        return NULL;
    struct cursor cursor = {message->bytes, message->length, &snapshot->arena};
    get(&cursor, &snapshot->wall_ns, sizeof(int64_t));
    get(&cursor, &snapshot->monotonic_ns, sizeof(int64_t));
    get(&cursor, &snapshot->elapsed_ns, sizeof(int64_t));
    get(&cursor, &snapshot->interval_ns, sizeof(int64_t));
    snapshot->is_simulated = get_count(&cursor);
    get_values(&cursor, &snapshot->values);
    get_missing(&cursor, &snapshot->missing);
    struct erg_device *device;
    for (size_t left = get_count(&cursor);
         left && !snapshot->arena.failed && (device = snapshot_add_device(snapshot)); left--)
        get_device(&cursor, device);
    if (!snapshot->arena.failed)
        return snapshot;
    snapshot_free(snapshot);
    return NULL;
}
