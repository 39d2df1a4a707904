#include "formats/read/timeline/json_stream.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/parse.h"
#include "formats/read/timeline/timeline.h"

static bool read_exponent(const char *text, const char *end, int64_t *exponent)
{
    text += text < end && *text == '+';
    return end - text <= 4 && parse_i64(TEXT("%.*s", (int)(end - text), text), exponent);
}

/* An exponent moves the point. Digits past the last place are dropped. */
bool json_stream_number(const char *text, size_t length, int decimals, int64_t *number)
{
    const char *end = text + length, *digits_end = text;
    bool is_negative = length && *text == '-';
    text += is_negative;
    int64_t places = decimals, exponent = 0, value = 0;
    for (digits_end = text; digits_end < end && (*digits_end | 0x20) != 'e';)
        digits_end++;
    if (digits_end < end && !read_exponent(digits_end + 1, end, &exponent))
        return false;
    const char *point = memchr(text, '.', (size_t)(digits_end - text));
    places += (point ? point : digits_end) - text + exponent;
    if (text == digits_end || places > 1000)
        return false;
    for (; places > 0; places--) {
        text += text == point;
        int digit = text < digits_end ? *text++ - '0' : 0;
        if (digit < 0 || digit > 9 || value > (INT64_MAX - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = is_negative ? -value : value;
    return true;
}

#ifdef ERGTOP_YAJL
#include <yajl/yajl_parse.h>

static const int MOST_DEPTH = 1000;
static const int64_t LONGEST_TEXT_BYTES = 4 << 20;

static int take_value(void *context, const char *text, size_t length)
{
    struct json_stream *stream = context;
    stream->unparsed_bytes = 0;
    if (stream->depth <= JSON_STREAM_DEPTH)
        stream->take_value(stream, text, length);
    return true;
}

static int take_string(void *context, const unsigned char *text, size_t length)
{
    return take_value(context, (const char *)text, length);
}

static int take_key(void *context, const unsigned char *text, size_t length)
{
    struct json_stream *stream = context;
    if (stream->depth > JSON_STREAM_DEPTH)
        return true;
    char *key = stream->keys[stream->depth - 1];
    bool fits = length < JSON_STREAM_KEY_BYTES;
    memcpy(key, fits ? (const char *)text : "?", fits ? length : 1);
    key[fits ? length : 1] = '\0';
    return true;
}

static int begin_level(void *context)
{
    struct json_stream *stream = context;
    if (stream->depth < JSON_STREAM_DEPTH)
        stream->keys[stream->depth][0] = '\0';
    return ++stream->depth <= MOST_DEPTH;
}

static int end_array(void *context)
{
    ((struct json_stream *)context)->depth--;
    return true;
}

static int end_object(void *context)
{
    struct json_stream *stream = context;
    return --stream->depth > JSON_STREAM_DEPTH || stream->end_object(stream);
}

/* The parser reads a text again for each block that it reaches into, so a huge one is refused. */
static bool parse_blocks(struct json_stream *stream, struct reader *reader, yajl_handle parser)
{
    struct text_input *input = &reader->input;
    size_t length;
    for (const char *block; (block = text_input_next_block(input, &length));) {
        const char *start = input->place.offset ? NULL : text_after(block, "\xEF\xBB\xBF");
        start = start ? start : block;
        stream->unparsed_bytes += (int64_t)length;
        if (stream->unparsed_bytes > LONGEST_TEXT_BYTES)
            return timeline_refuse(reader, "has a text of more than 4 MiB");
        yajl_status status =
            yajl_parse(parser, (const unsigned char *)start, length - (size_t)(start - block));
        if (status == yajl_status_error || stream->depth > MOST_DEPTH)
            return timeline_refuse(reader, "is damaged: it is no JSON from byte %" PRId64 " on",
                                   input->place.offset + (int64_t)yajl_get_bytes_consumed(parser));
        if (status != yajl_status_ok)
            return false;
    }
    if (input->error == EBADMSG)
        return timeline_refuse(reader, "cannot be unpacked, as its gzip data is damaged");
    if (input->error)
        return reader_fail(reader, input->error);
    return yajl_complete_parse(parser) == yajl_status_ok ||
           timeline_refuse(reader, "is cut short: its profiler did not finish it, or it was not "
                                   "copied whole");
}

bool json_stream_read(struct json_stream *stream, struct reader *reader)
{
    static const yajl_callbacks callbacks = {.yajl_number = take_value,
                                             .yajl_string = take_string,
                                             .yajl_start_map = begin_level,
                                             .yajl_map_key = take_key,
                                             .yajl_end_map = end_object,
                                             .yajl_start_array = begin_level,
                                             .yajl_end_array = end_array};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, stream);
    if (!parser)
        return reader_fail(reader, ENOMEM);
    /* PyTorch writes names as they are, and whatever shows one makes it safe. */
    yajl_config(parser, yajl_dont_validate_strings, 1);
    bool is_whole = parse_blocks(stream, reader, parser);
    yajl_free(parser);
    return is_whole;
}

#else

bool json_stream_read(struct json_stream *stream, struct reader *reader)
{
    (void)stream;
    return timeline_refuse(reader, "is a timeline in JSON, which this build cannot read. Install "
                                   "libyajl-dev (or yajl-devel), and build ergtop again");
}

#endif
