#include "formats/read/text_input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/read/progress.h"

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

/* Not gzread(), which would wait on a pipe until its whole buffer is full. */
static size_t read_stored(struct text_input *input, void *block)
{
    ssize_t length = read(input->fd, block, INPUT_BLOCK_BYTES);
    input->error = length < 0 ? errno : 0;
    input->has_ended = length <= 0;
    progress_add_bytes(length > 0 ? length : 0);
    return length > 0 ? (size_t)length : 0;
}

/* Files that were joined are read in turn, and one that is cut short gives what it has. */
static size_t read_gzipped(struct text_input *input, char *block)
{
    z_stream *gzip = &input->gzip;
    if (!gzip->avail_in && gzip->avail_out) {
        gzip->next_in = input->compressed;
        gzip->avail_in = (uInt)read_stored(input, input->compressed);
    }
    gzip->next_out = (Bytef *)block;
    gzip->avail_out = INPUT_BLOCK_BYTES;
    int result = inflate(gzip, Z_NO_FLUSH);
    if (result == Z_STREAM_END)
        inflateReset(gzip);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        input->error = result == Z_MEM_ERROR ? ENOMEM : EBADMSG;
    return INPUT_BLOCK_BYTES - gzip->avail_out;
}

static bool read_more(struct text_input *input)
{
    if (input->has_ended || input->error)
        return false;
    char block[INPUT_BLOCK_BYTES];
    buffer_drop_start(&input->waiting, input->taken);
    input->taken = 0;
    buffer_add_bytes(&input->waiting, block,
                     input->is_gzip ? read_gzipped(input, block) : read_stored(input, block));
    if (input->waiting.failed)
        input->error = ENOMEM;
    return !input->error;
}

static void begin_gzip(struct text_input *input)
{
    enum {
        GZIP_WINDOW = 16 + MAX_WBITS
    };
    input->compressed = malloc((size_t)2 * INPUT_BLOCK_BYTES);
    input->is_gzip = input->compressed && inflateInit2(&input->gzip, GZIP_WINDOW) == Z_OK;
    if (!input->is_gzip) {
        input->error = ENOMEM;
        return;
    }
    input->gzip.next_in = memcpy(input->compressed, input->waiting.bytes, input->waiting.length);
    input->gzip.avail_in = (uInt)input->waiting.length;
    input->has_ended = false;
    input->waiting.length = 0;
    *input->waiting.bytes = '\0';
}

bool text_input_open(struct text_input *input, const char *path)
{
    return text_input_open_fd(input, open(path, O_RDONLY | O_CLOEXEC));
}

bool text_input_open_fd(struct text_input *input, int fd)
{
    *input = (struct text_input){fd, .line_end = '\n', .next.number = 1};
    input->error = input->fd < 0 ? errno : 0;
    while (input->waiting.length < 2 && read_more(input))
        continue;
    if (text_after(buffer_text(&input->waiting), "\x1F\x8B"))
        begin_gzip(input);
    return !input->error;
}

void text_input_close(struct text_input *input)
{
    if (input->fd > 0)
        close(input->fd);
    if (input->is_gzip)
        inflateEnd(&input->gzip);
    free(input->compressed);
    buffer_release(&input->waiting);
    *input = (struct text_input){0};
}

static const char *skip_blank_start(const struct text_input *input)
{
    const char *text = buffer_text(&input->waiting);
    text += text_after(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return text + strspn(text, " \t\r\n");
}

const char *text_input_peek(struct text_input *input)
{
    enum {
        ENOUGH_BYTES = 200
    };
    const char *start = skip_blank_start(input);
    while (input->waiting.length < INPUT_BLOCK_BYTES &&
           !(strchr(start, '\n') && strlen(start) >= ENOUGH_BYTES) && read_more(input))
        start = skip_blank_start(input);
    start = skip_blank_start(input);
    /* As a spreadsheet on a Mac may save it. */
    if (strchr(start, '\r') && !strchr(start, '\n'))
        input->line_end = '\r';
    return start;
}

/* Gives its length with its end, which the last line may lack. */
static size_t await_line(struct text_input *input)
{
    for (size_t searched = 0;;) {
        const char *line = buffer_text(&input->waiting) + input->taken;
        size_t length = input->waiting.length - input->taken;
        const char *end = memchr(line + searched, input->line_end, length - searched);
        if ((end ? (size_t)(end - line) : length) > LONGEST_LINE_BYTES)
            input->error = EFBIG;
        if (end && input->error != EFBIG)
            return (size_t)(end - line) + 1;
        searched = length;
        if (!read_more(input) && input->waiting.length - input->taken == length)
            return input->error ? 0 : length;
    }
}

char *text_input_next_any(struct text_input *input, size_t *length)
{
    input->place = input->next;
    size_t whole = await_line(input);
    if (!whole)
        return NULL;
    char *line = input->waiting.bytes + input->taken, *end = line + whole;
    input->taken += whole;
    input->next.offset += (int64_t)whole;
    input->next.number += input->next.number > 0;
    input->lacks_line_end = end[-1] != input->line_end;
    while (end > line && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    *end = '\0';
    line += text_after(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    *length = (size_t)(end - line);
    return line;
}

char *text_input_next(struct text_input *input, size_t *length)
{
    char *line;
    while ((line = text_input_next_any(input, length)) && strspn(line, " \t\r") == *length)
        continue;
    return line;
}

const char *text_input_next_block(struct text_input *input, size_t *length)
{
    while (input->taken == input->waiting.length) {
        if (!read_more(input))
            return NULL;
    }
    const char *block = input->waiting.bytes + input->taken;
    *length = input->waiting.length - input->taken;
    input->taken = input->waiting.length;
    input->place = input->next;
    input->next.offset += (int64_t)*length;
    return block;
}

bool text_input_seek(struct text_input *input, struct line_place place)
{
    /* The byte before says whether a line begins here. */
    input->next = (struct line_place){.offset = place.offset > 0 ? place.offset - 1 : 0};
    input->error = lseek(input->fd, input->next.offset, SEEK_SET) < 0 ? errno : 0;
    input->has_ended = false;
    input->taken = input->waiting.length;
    if (place.offset <= 0)
        input->next.number = 1;
    else if (text_input_next_any(input, &(size_t){0}) && input->next.offset == place.offset)
        input->next.number = place.number;
    return !input->error;
}
