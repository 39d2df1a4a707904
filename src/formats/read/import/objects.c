#include "formats/read/import/objects.h"

#include <errno.h>
#include <string.h>

#include "formats/write/json.h"

static const char *repair(struct objects *objects, struct reader *reader, const char *line)
{
    const char *value = objects->raw_key ? text_after(line, objects->raw_key) : NULL;
    const char *open = value ? strchr(value, '"') : NULL,
               *close = value ? strrchr(value, '"') : NULL;
    if (!open || open == close || strlen(close) > 2 ||
        reader_parse_json(reader, open, (size_t)(close - open) + 1))
        return line;
    buffer_clear(&objects->repaired);
    buffer_add_bytes(&objects->repaired, line, (size_t)(open - line));
    json_text_part(&objects->repaired, open + 1, (size_t)(close - open) - 1);
    buffer_add(&objects->repaired, close + 1);
    return buffer_text(&objects->repaired);
}

static void begin_object(struct objects *objects, const struct reader *reader)
{
    buffer_clear(&objects->text);
    objects->place = reader->input.place;
    objects->has_first_key = false;
}

static bool read_line(struct objects *objects, struct reader *reader)
{
    const char *line = text_input_next(&reader->input, &(size_t){0});
    if (!line)
        return false;
    line = text_skip_blanks(line);
    if (objects->first_key && text_after(line, objects->first_key)) {
        if (objects->has_first_key || objects->depth != objects->outer_depth + 1) {
            if (objects->depth > objects->outer_depth)
                reader_note_damage(reader, objects->place);
            begin_object(objects, reader);
            buffer_add(&objects->text, "{");
            objects->depth = objects->outer_depth + 1;
        }
        objects->has_first_key = true;
    }
    objects->rest = repair(objects, reader, line);
    return true;
}

static const char *skip_string(const char *text)
{
    while (*(text += strcspn(text, "\"\\")) == '\\')
        text += text[1] ? 2 : 1;
    return text + (*text != '\0');
}

/* Gives whether an object has ended on this line. */
static bool scan(struct objects *objects, const struct reader *reader)
{
    const char *start = objects->rest, *at = start;
    bool has_ended = false;
    while (!has_ended && *(at += strcspn(at, "\"{}"))) {
        char sign = *at++;
        if (sign == '"') {
            at = skip_string(at);
        } else if (sign == '{' && objects->depth++ == objects->outer_depth) {
            begin_object(objects, reader);
            start = at - 1;
        } else if (sign == '}' && objects->depth > 0) {
            has_ended = --objects->depth == objects->outer_depth;
        }
    }
    if (has_ended || objects->depth > objects->outer_depth)
        buffer_add_bytes(&objects->text, start, (size_t)(at - start));
    objects->rest = *at ? at : NULL;
    return has_ended;
}

json_t *objects_next(struct objects *objects, struct reader *reader)
{
    while (!reader_failed(reader) && (objects->rest || read_line(objects, reader))) {
        bool has_ended = scan(objects, reader);
        if (objects->text.failed || objects->text.length > LONGEST_LINE_BYTES) {
            reader_fail(reader, objects->text.failed ? ENOMEM : EFBIG);
        } else if (has_ended) {
            json_t *object = reader_parse_json(reader, objects->text.bytes, objects->text.length);
            if (object)
                return object;
            reader_note_damage(reader, objects->place);
        }
    }
    if (objects->depth > objects->outer_depth)
        reader_note_damage(reader, objects->place);
    objects->depth = 0;
    return NULL;
}
