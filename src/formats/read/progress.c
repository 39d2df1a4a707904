#include "formats/read/progress.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/text.h"

static const int64_t DELAY_NS = 200 * NS_PER_MS;
static const int64_t ROWS_PER_LOOK = 1000;

static struct progress {
    const char *activity; /* NULL while nothing is to be shown */
    size_t file_count;
    size_t files_done;
    int64_t size_bytes;
    int64_t done_bytes; /* of the files before the present one */
    int64_t read_bytes; /* of that */
    int64_t rows;
    int64_t due_ns;
    int width; /* of what is on the screen */
} progress;

static struct short_text describe_amount(void)
{
    int64_t bytes = progress.done_bytes + progress.read_bytes;
    if (progress.rows)
        return short_text("%" PRId64 " rows", progress.rows);
    if (progress.size_bytes && bytes <= progress.size_bytes)
        return short_text("%d%%", (int)(99 * bytes / progress.size_bytes));
    return short_text("%" PRId64 " MiB", bytes >> 20);
}

/* Blanks cover what a longer line has left. */
static void show(const char *text)
{
    progress.width = fprintf(stderr, "\r%-*s", progress.width, TEXT("ergtop: %s", text)) - 1;
}

static void show_if_due(void)
{
    if (!progress.activity || clock_monotonic_ns() < progress.due_ns)
        return;
    show(TEXT("%s file %zu of %zu, %s", progress.activity, progress.files_done + 1,
              progress.file_count, describe_amount().text));
    progress.due_ns = clock_monotonic_ns() + DELAY_NS;
}

void progress_begin(const char *activity, size_t file_count, int64_t size_bytes)
{
    progress = (struct progress){activity, file_count, .size_bytes = size_bytes};
    if (!file_count)
        show(activity);
}

void progress_add_bytes(int64_t bytes)
{
    if (!progress.activity)
        return;
    progress.read_bytes += bytes;
    show_if_due();
}

void progress_add_row(void)
{
    if (!progress.activity || ++progress.rows % ROWS_PER_LOOK)
        return;
    if (progress.rows == ROWS_PER_LOOK)
        progress.due_ns = 0;
    show_if_due();
}

void progress_end_file(int64_t size_bytes)
{
    progress.files_done++;
    progress.done_bytes += size_bytes;
    progress.read_bytes = progress.rows = 0;
}

void progress_clear(void)
{
    if (progress.width > 0)
        fprintf(stderr, "\r%*s\r", progress.width, "");
    progress.width = 0;
}

void progress_end(void)
{
    progress_clear();
    progress.activity = NULL;
}
