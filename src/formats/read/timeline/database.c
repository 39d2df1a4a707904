#include "formats/read/timeline/database.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files/input_files.h"
#include "formats/read/progress.h"
#include "formats/read/timeline/markers.h"
#include "formats/read/timeline/timeline.h"

static bool recognises(const char *start)
{
    return text_equal(start, "SQLite format 3");
}

#ifdef ERGTOP_SQLITE
#include <sqlite3.h>

enum {
    LEAST_PAGE_BYTES = 512,
    STEPS_PER_CHECK = 10000,
    /* Real files take fewer than 2 of SQLite's steps a byte. A file's own views might never end. */
    MOST_STEPS_PER_BYTE = 100
};
/* A time past this, which is three years, counts from 1970. */
static const int64_t DATE_NS = 100000000 * NS_PER_S;

static const struct database_schema *const SCHEMAS[] = {&NSYS_SCHEMA, &ROCPD_SCHEMA};

struct database {
    struct reader *reader;
    struct builder *builder;
    sqlite3 *connection;
    int64_t checks_left;
    int64_t latest_ns;
    bool has_kernels;
};

static bool fail(struct database *database)
{
    struct reader *reader = database->reader;
    int code = sqlite3_errcode(database->connection);
    if (code == SQLITE_NOMEM)
        return reader_fail(reader, ENOMEM);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return timeline_refuse(reader, "is a database that is cut short or damaged");
    if (code == SQLITE_INTERRUPT)
        return timeline_refuse(reader, "takes far longer to query than a profiler's database");
    return timeline_refuse(reader, "is a database that cannot be read: %.200s",
                           sqlite3_errmsg(database->connection));
}

static int is_overdue(void *database)
{
    return --((struct database *)database)->checks_left < 0;
}

static bool connect_to(struct database *database, const char *path)
{
    char plain[PATH_MAX]; /* SQLite takes some relative names for URIs */
    text_format(plain, sizeof plain, "%s%s", *path == '/' ? "" : "./", path);
    if (sqlite3_open_v2(plain, &database->connection, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return fail(database);
    sqlite3_limit(database->connection, SQLITE_LIMIT_LENGTH, LONGEST_LINE_BYTES);
    sqlite3_progress_handler(database->connection, STEPS_PER_CHECK, is_overdue, database);
    return true;
}

static int copy_input(struct text_input *input, int fd)
{
    size_t length;
    for (const char *block; (block = text_input_next_block(input, &length));) {
        errno = ENOSPC; /* which a short write does not set */
        if (write(fd, block, length) != (ssize_t)length)
            return errno;
    }
    return 0;
}

/* SQLite needs a plain file with a name. It opens the copy while that is empty, and still has one.
 */
static bool connect_to_copy(struct database *database, struct stat *status)
{
    struct reader *reader = database->reader;
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/ergtop-XXXXXX", folder);
    int fd = mkstemp(path), error = fd < 0 ? errno : 0;
    if (fd >= 0) {
        bool is_open = connect_to(database, path);
        unlink(path);
        error = is_open ? copy_input(&reader->input, fd) : 0;
        fstat(fd, status);
        close(fd);
    }
    if (error)
        return timeline_refuse(reader,
                               "cannot be copied to '%.200s': %s; TMPDIR names another folder",
                               folder, strerror(error));
    return reader->input.error ? reader_fail(reader, reader->input.error) : !reader_failed(reader);
}

static bool open_database(struct database *database)
{
    const struct reader *reader = database->reader;
    struct stat status = {0};
    bool is_plain = !reader->input.is_gzip && fstat(reader->input.fd, &status) == 0 &&
                    S_ISREG(status.st_mode) && path_names_file(reader->path, &status);
    if (!(is_plain ? connect_to(database, reader->path) : connect_to_copy(database, &status)))
        return false;
    database->checks_left = status.st_size * MOST_STEPS_PER_BYTE / STEPS_PER_CHECK + 100;
    /* SQLite would take the missing part of a last page for zeroes. */
    if (status.st_size % LEAST_PAGE_BYTES)
        return timeline_refuse(database->reader, "is a database that is cut short or damaged");
    return sqlite3_exec(database->connection, "SELECT count(*) FROM sqlite_master", NULL, NULL,
                        NULL) == SQLITE_OK ||
           fail(database);
}

static int64_t number_at(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

static void take_work(struct database *database, sqlite3_stmt *row, enum mark_kind kind)
{
    struct gpu_work work = {.from_ns = number_at(row, 0),
                            .to_ns = number_at(row, 1),
                            .pid = (int)number_at(row, 2),
                            .device = (int)number_at(row, 3),
                            .stream = (uint32_t)number_at(row, 4),
                            .correlation = (uint64_t)number_at(row, 5),
                            .kind = kind,
                            .name = text_at(row, 6)};
    builder_add_work(database->builder, &work);
    database->latest_ns = max_ns(database->latest_ns, work.to_ns);
    database->has_kernels = true;
}

static void take_range(struct database *database, sqlite3_stmt *row)
{
    bool has_ended = sqlite3_column_type(row, 1) != SQLITE_NULL;
    markers_add_range(
        database->builder,
        (struct host_range){number_at(row, 0), has_ended ? number_at(row, 1) : database->latest_ns,
                            (int)number_at(row, 2), number_at(row, 3), .name = text_at(row, 4)});
}

static void take_base(struct database *database, int64_t base_ns)
{
    struct builder *builder = database->builder;
    /* As after nsys export --ts-normalize. */
    bool has_dates_already = base_ns > DATE_NS && database->latest_ns > DATE_NS;
    if (!has_dates_already && __builtin_add_overflow(builder->base_ns, base_ns, &builder->base_ns))
        builder->refusal = "an impossible time for its start";
}

static void take_row(struct database *database, enum database_rows rows, sqlite3_stmt *row)
{
    struct builder *builder = database->builder;
    progress_add_row();
    switch (rows) {
    case ROWS_OF_KERNELS:
    case ROWS_OF_COPIES:
        take_work(database, row, rows == ROWS_OF_KERNELS ? MARK_KERNEL : MARK_COPY);
        break;
    case ROWS_OF_LAUNCHES:
        builder_add_launch(builder,
                           &(struct launch){number_at(row, 0), (int)number_at(row, 1),
                                            number_at(row, 2), (uint64_t)number_at(row, 3)});
        break;
    case ROWS_OF_RANGES:
        take_range(database, row);
        break;
    case ROWS_OF_GPUS:
        builder_identify_gpu(builder, (int)number_at(row, 0), (int)number_at(row, 1),
                             text_at(row, 2));
        break;
    case ROWS_OF_AGENTS:
        builder_identify_gpu(builder, (int)number_at(row, 0), (int)number_at(row, 1),
                             rocm_pci_address(number_at(row, 2), number_at(row, 3)).text);
        break;
    case ROWS_OF_HOSTS:
        if (builder->host && !text_equal(builder->host, text_at(row, 0)))
            builder->refusal = "the kernels of several machines; give a file of each";
        builder->host = arena_copy(&builder->arena, text_at(row, 0));
        break;
    case ROWS_OF_BASES:
        take_base(database, number_at(row, 0));
        break;
    case ROWS_OF_REMARKS:
        buffer_format(&database->reader->remark, "'%s' %s", database->reader->path,
                      text_at(row, 0));
        break;
    }
}

/* A view counts as a table. */
static bool has_table(struct database *database, const char *name)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(database->connection,
                       TEXT("SELECT 1 FROM sqlite_master WHERE name = '%s'", name), -1, &statement,
                       NULL);
    bool has_it = sqlite3_step(statement) == SQLITE_ROW;
    sqlite3_finalize(statement);
    return has_it;
}

static bool run_query(struct database *database, const struct database_query *query)
{
    if (query->table && !has_table(database, query->table))
        return true;
    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(database->connection, query->sql, -1, &statement, NULL);
    if (code != SQLITE_OK)
        return (code == SQLITE_ERROR && !query->table) || fail(database);
    while (!builder_has_failed(database->builder) && (code = sqlite3_step(statement)) == SQLITE_ROW)
        take_row(database, query->rows, statement);
    bool is_fine = code == SQLITE_DONE || builder_has_failed(database->builder) || fail(database);
    sqlite3_finalize(statement);
    return is_fine;
}

static bool read_schema(struct database *database, const struct database_schema *schema)
{
    database->builder->uses_boot_clock = schema->uses_boot_clock;
    for (size_t i = 0; i < schema->query_count; i++) {
        if (!run_query(database, &schema->queries[i]))
            return false;
    }
    return database->has_kernels || builder_has_failed(database->builder) ||
           reader_pass_over(database->reader, schema->without_kernels);
}

static bool read_database(struct database *database)
{
    for (size_t i = 0; i < COUNT_OF(SCHEMAS); i++) {
        if (has_table(database, SCHEMAS[i]->sign))
            return read_schema(database, SCHEMAS[i]);
    }
    return reader_refuse_foreign(database->reader,
                                 "is a database of neither Nsight Systems nor rocprofv3");
}

static bool fill(struct reader *reader, struct builder *builder)
{
    struct database database = {reader, builder, .connection = NULL};
    bool is_fine = open_database(&database) && read_database(&database);
    sqlite3_close(database.connection);
    return is_fine;
}

#else

static bool fill(struct reader *reader, struct builder *builder)
{
    (void)builder;
    return timeline_refuse(reader, "is a database, which this build cannot read. Install "
                                   "libsqlite3-dev (or sqlite-devel), and build ergtop again");
}

#endif

const struct format DATABASE_FORMAT = TIMELINE_FORMAT("sqlite", recognises, fill);
