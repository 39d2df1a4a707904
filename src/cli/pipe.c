#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/worker.h"
#include "cli/stream.h"
#include "formats/write/jsonl.h"

/* From here on, the next write would notice too late that nobody reads. */
static const double LONG_INTERVAL_S = 5;

static void end_with_reader(void *unused)
{
    (void)unused;
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (poll(&output, 1, -1) > 0 && output.revents & (POLLERR | POLLHUP))
        kill(getpid(), SIGTERM);
}

static void add_rows(struct buffer *out, struct sample_table *table,
                     const struct erg_snapshot *snapshot)
{
    bool has_warned = table->first_dropped;
    if (!table->is_fixed) {
        sample_table_fix(table, snapshot);
        sample_table_add_header(table, out);
    }
    sample_table_add_rows(table, snapshot, out);
    if (table->first_dropped && !has_warned)
        print_error("warning: '%s' came after the header, and is left out like any more that do; "
                    "--record and then 'export' give every column",
                    table->first_dropped);
}

static int write_samples(struct stream *stream)
{
    struct out_file out;
    out_file_open_stdout(&out);
    struct worker *watcher = NULL;
    if (stream->options->interval_s >= LONG_INTERVAL_S &&
        !worker_create(end_with_reader, NULL, NULL, &watcher))
        worker_start(watcher);
    struct sample_table table = {.rows = options_table_rows(stream->options)};
    for (struct erg_snapshot *snapshot; out_file_flush(&out) && (snapshot = stream_next(stream));) {
        if (options_want_csv(stream->options))
            add_rows(&out.text, &table, snapshot);
        else
            jsonl_add_sample(&out.text, snapshot);
        snapshot_free(snapshot);
    }
    worker_dismiss(watcher, 0);
    sample_table_release(&table);
    return out_file_finish(&out, EXIT_SUCCESS);
}

static int run(const struct options *options)
{
    if (text_equal(options->format, "trace") || text_equal(options->table, "regions"))
        return REFUSE_WITH("'pipe' cannot write %s; 'export' makes that of a recording",
                           options->table ? "regions" : "a trace");
    return stream_run(options, write_samples);
}

const struct command PIPE_COMMAND = {
    .name = "pipe",
    .usage = "pipe [OPTION]...",
    .summary = "Write samples as lines of JSON or CSV, for other programs.",
    .examples = "  ergtop pipe -n 1 | jq .devices        one sample of a second\n"
                "  ergtop pipe -i 250ms -d 0 -f csv > gpu0.csv\n"
                "  ergtop pipe -p 4242                   one process and its children\n",
    .run = run,
};
