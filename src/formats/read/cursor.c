#include "formats/read/cursor.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

int64_t cursor_size_bytes(const struct reader *reader)
{
    struct stat status;
    return fstat(reader->input.fd, &status) == 0 ? status.st_size : 0;
}

static struct placed_sample take_sample(struct reader *reader)
{
    struct record *record = &reader->record;
    struct placed_sample sample = {record->snapshot, reader->input.place.offset,
                                   reader->input.next.offset};
    record->snapshot = NULL;
    return sample;
}

struct placed_sample cursor_read_from(struct reader *reader, int64_t offset)
{
    bool is_there = reader->input.next.offset == offset && !reader->input.has_ended;
    if (!is_there && !reader_seek(reader, (struct line_place){offset, 0}))
        return (struct placed_sample){0};
    while (reader_next(reader) && !reader->record.snapshot)
        continue;
    return take_sample(reader);
}

/* Of the line that holds the byte before `offset`. */
static int64_t find_line_start(const struct reader *reader, int64_t offset)
{
    char block[16384];
    for (int64_t end = offset - 1; end > 0;) {
        int64_t start = end > (int64_t)sizeof block ? end - (int64_t)sizeof block : 0;
        for (ssize_t i = pread(reader->input.fd, block, (size_t)(end - start), start); i > 0; i--) {
            if (block[i - 1] == '\n')
                return start + i;
        }
        end = start;
    }
    return 0;
}

struct placed_sample cursor_read_before(struct reader *reader, int64_t offset)
{
    /* Reading passes over lines that are no samples, so the steps grow to stay linear. */
    for (int64_t start = offset; start > 0 && !reader_failed(reader);) {
        start = find_line_start(reader, start - (offset - start));
        struct placed_sample last = {0}, next = cursor_read_from(reader, start);
        while (next.snapshot && next.offset < offset) {
            snapshot_free(last.snapshot);
            last = next;
            next =
                last.end < offset ? cursor_read_from(reader, last.end) : (struct placed_sample){0};
        }
        snapshot_free(next.snapshot);
        if (last.snapshot)
            return last;
    }
    return (struct placed_sample){0};
}

double cursor_time_s(const struct erg_snapshot *snapshot)
{
    double wall_s = seconds_if_known(snapshot->wall_ns);
    return isnan(wall_s) ? seconds_if_known(snapshot->elapsed_ns) : wall_s;
}

int64_t cursor_find_time(struct reader *reader, int64_t low, int64_t high, double time_s)
{
    while (low < high && !reader_failed(reader)) {
        int64_t middle = find_line_start(reader, low + (high - low) / 2 + 1);
        middle = middle > low ? middle : low;
        struct placed_sample sample = cursor_read_from(reader, middle);
        if (sample.snapshot && sample.offset < high && cursor_time_s(sample.snapshot) < time_s)
            low = sample.end;
        else
            high = middle;
        snapshot_free(sample.snapshot);
    }
    return low;
}
