#include "cli/prometheus/module/reply.h"

#include <stdlib.h>
#include <string.h>

static const size_t MOST_SERIES_BYTES = 1 << 20;

static void keep_start(struct short_text *kept, const unsigned char *text, size_t length)
{
    length = length < sizeof kept->text ? length : sizeof kept->text - 1;
    memcpy(kept->text, text, length);
    kept->text[length] = '\0';
}

static bool is_at(const struct reply *reply, int depth, int level, const char *key)
{
    return reply->depth == depth && text_equal(reply->keys[level].text, key);
}

static bool is_in_result(const struct reply *reply, int depth)
{
    return is_at(reply, depth, 0, "data") && is_at(reply, depth, 1, "result");
}

static bool take_label(struct reply *reply, const unsigned char *text, size_t length)
{
    struct label label = {arena_copy(&reply->arena, reply->keys[REPLY_DEPTH - 1].text),
                          arena_format(&reply->arena, "%.*s", (int)length, text)};
    return ARENA_APPEND(&reply->arena, &reply->labels, &label) && !reply->arena.failed;
}

static bool take_value(struct reply *reply, const char *text)
{
    char *end;
    reply->value = strtod(text, &end);
    reply->has_value = end != text && !*end;
    return reply->has_value;
}

static int take_string(void *context, const unsigned char *bytes, size_t length)
{
    struct reply *reply = context;
    bool is_in_series = is_in_result(reply, REPLY_DEPTH);
    if (is_in_series && is_at(reply, REPLY_DEPTH, 3, "metric"))
        return take_label(reply, bytes, length);
    struct short_text text;
    keep_start(&text, bytes, length);
    if (is_in_series && is_at(reply, REPLY_DEPTH, 3, "value"))
        return take_value(reply, text.text);
    if (is_at(reply, 1, 0, "status"))
        reply->is_success = text_equal(text.text, "success");
    else if (is_at(reply, 1, 0, "error"))
        reply->error = text;
    else if (is_at(reply, 2, 0, "warnings") && !text_after(text.text, "PromQL "))
        reply->warning = text; /* those of PromQL are advice, and the others tell of lost data */
    else if (is_at(reply, 2, 1, "resultType"))
        reply->is_vector = text_equal(text.text, "vector");
    return true;
}

static int take_key(void *context, const unsigned char *text, size_t length)
{
    struct reply *reply = context;
    if (reply->depth <= REPLY_DEPTH)
        keep_start(&reply->keys[reply->depth - 1], text, length);
    return true;
}

static int begin_level(void *context)
{
    struct reply *reply = context;
    if (reply->depth < REPLY_DEPTH)
        reply->keys[reply->depth].text[0] = '\0';
    reply->depth++;
    return true;
}

static int end_array(void *context)
{
    ((struct reply *)context)->depth--;
    return true;
}

static int end_object(void *context)
{
    struct reply *reply = context;
    reply->depth--;
    if (!is_in_result(reply, 3))
        return true;
    if (!reply->has_value || !ARENA_PUSH(&reply->arena, &reply->labels))
        return false;
    reply->is_ended = !reply->query->take(reply->query->context, reply->labels.items, reply->value);
    arena_reset(&reply->arena);
    memset(&reply->labels, 0, sizeof reply->labels);
    reply->has_value = false;
    reply->held_bytes = 0;
    return !reply->is_ended;
}

/* With this the parser converts no number. The only ones are times, which the caller knows. */
static int skip_number(void *context, const char *text, size_t length)
{
    (void)context, (void)text, (void)length;
    return true;
}

bool reply_open(struct reply *reply, const struct prometheus_query *query)
{
    static const yajl_callbacks callbacks = {.yajl_number = skip_number,
                                             .yajl_string = take_string,
                                             .yajl_start_map = begin_level,
                                             .yajl_map_key = take_key,
                                             .yajl_end_map = end_object,
                                             .yajl_start_array = begin_level,
                                             .yajl_end_array = end_array};
    *reply = (struct reply){.query = query, .parser = yajl_alloc(&callbacks, NULL, reply)};
    return reply->parser && yajl_config(reply->parser, yajl_dont_validate_strings, 1);
}

bool reply_add(struct reply *reply, const char *bytes, size_t length)
{
    reply->held_bytes += length;
    bool is_read =
        reply->held_bytes <= MOST_SERIES_BYTES &&
        yajl_parse(reply->parser, (const unsigned char *)bytes, length) == yajl_status_ok;
    reply->is_damaged = !is_read && !reply->is_ended;
    return is_read;
}

bool reply_finish(struct reply *reply)
{
    reply->is_damaged |= yajl_complete_parse(reply->parser) != yajl_status_ok;
    return !reply->is_damaged;
}

void reply_close(struct reply *reply)
{
    if (reply->parser)
        yajl_free(reply->parser);
    arena_release(&reply->arena);
}
