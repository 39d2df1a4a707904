#include "formats/write/json.h"

#include <math.h>
#include <string.h>

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static size_t add_special(struct buffer *out, const char *text)
{
    uint32_t character;
    size_t length = text_decode(text, &character);
    if (character == '"' || character == '\\')
        buffer_format(out, "\\%c", *text);
    else if (text_is_control(character) || character == REPLACEMENT_CHARACTER)
        buffer_format(out, "\\u%04x", character);
    else
        buffer_add_bytes(out, text, length);
    return length;
}

void json_text_part(struct buffer *out, const char *text, size_t length)
{
    buffer_add(out, "\"");
    for (const char *end = text + length; text < end;) {
        size_t plain = 0;
        while (text + plain < end && is_plain(text[plain]))
            plain++;
        buffer_add_bytes(out, text, plain);
        text += plain;
        if (text < end)
            text += add_special(out, text);
    }
    buffer_add(out, "\"");
}

void json_text(struct buffer *out, const char *text)
{
    json_text_part(out, text, strlen(text));
}

void json_separate(struct buffer *out)
{
    if (out->length && !strchr("{[", out->bytes[out->length - 1]))
        buffer_add(out, ",");
}

void json_text_element(struct buffer *out, const char *text)
{
    json_separate(out);
    json_text(out, text);
}

void json_key(struct buffer *out, const char *key)
{
    json_text_element(out, key);
    buffer_add(out, ":");
}

void json_text_member(struct buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    json_key(out, key);
    json_text(out, text);
}

void json_number_member(struct buffer *out, const char *key, double number, int decimals)
{
    if (!isfinite(number))
        return;
    json_key(out, key);
    buffer_add_number(out, number, decimals);
}

void json_whole_member(struct buffer *out, const char *key, int number, int least)
{
    if (number >= least)
        json_number_member(out, key, number, 0);
}

void json_texts_member(struct buffer *out, const char *key, const char *const *texts, size_t count)
{
    json_begin_array(out, key);
    for (size_t i = 0; i < count; i++)
        json_text_element(out, texts[i]);
    buffer_add(out, "]");
}

void json_flag_member(struct buffer *out, const char *key, bool flag)
{
    json_key(out, key);
    buffer_add(out, flag ? "true" : "false");
}

void json_begin_object(struct buffer *out)
{
    json_separate(out);
    buffer_add(out, "{");
}

void json_begin_object_member(struct buffer *out, const char *key)
{
    json_key(out, key);
    buffer_add(out, "{");
}

void json_begin_array(struct buffer *out, const char *key)
{
    json_key(out, key);
    buffer_add(out, "[");
}

void json_words(struct buffer *out, const char *words)
{
    buffer_add(out, "[");
    while (*words) {
        size_t length = strcspn(words, " ");
        json_separate(out);
        json_text_part(out, words, length);
        words += length + (words[length] == ' ');
    }
    buffer_add(out, "]");
}

void json_whole(struct buffer *out, int64_t number)
{
    json_separate(out);
    buffer_format(out, "%lld", (long long)number);
}

void json_names_member(struct buffer *out, const char *key, const char *const *names, size_t count,
                       unsigned mask)
{
    if (!mask)
        return;
    json_begin_array(out, key);
    for (size_t i = 0; i < count; i++) {
        if (mask & 1U << i)
            json_text_element(out, names[i]);
    }
    buffer_add(out, "]");
}

void json_counts_member(struct buffer *out, const char *key, const char *const *names, size_t count,
                        const uint64_t *counts)
{
    bool is_open = false;
    for (size_t i = 0; i < count; i++) {
        if (!counts[i])
            continue;
        if (!is_open)
            json_begin_object_member(out, key);
        is_open = true;
        json_number_member(out, names[i], (double)counts[i], 0);
    }
    buffer_add(out, is_open ? "}" : "");
}
