/* rocprofv3's PID_kernel_trace.csv, with the PID_agent_info.csv beside it that names the GPUs. */
#include <limits.h>
#include <string.h>

#include "base/parse.h"
#include "formats/read/import/csv_rows.h"
#include "formats/read/timeline/markers.h"
#include "formats/read/timeline/timeline.h"

enum column {
    NAME,
    AGENT,
    QUEUE,
    START,
    END,
    COLUMN_COUNT
};

static const char *const TITLES[COLUMN_COUNT] = {"Kernel_Name", "Agent_Id", "Queue_Id",
                                                 "Start_Timestamp", "End_Timestamp"};

struct table {
    struct csv_rows rows;
    size_t columns[COLUMN_COUNT];
    size_t width;     /* 0 before the header */
    text_list agents; /* as the rows name them */
};

static bool recognises(const char *start)
{
    return *start != '{' && *start != '[' && strstr(start, TITLES[NAME]) &&
           strstr(start, TITLES[START]);
}

static bool has_column(const struct csv_rows *rows, const char *title)
{
    return csv_rows_find(rows, title) < rows->count;
}

static bool take_header(struct reader *reader, struct table *table)
{
    /* That table has a row for each counter of a kernel. */
    if (has_column(&table->rows, "Counter_Name"))
        return reader_pass_over(reader,
                                "is rocprofv3's table of counters; give its kernel_trace.csv");
    table->width = table->rows.count;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        table->columns[i] = csv_rows_find(&table->rows, TITLES[i]);
        if (table->columns[i] == table->width)
            return timeline_refuse(reader, "lacks rocprofv3's column %s", TITLES[i]);
    }
    return true;
}

static const char *cell(const struct table *table, enum column column)
{
    return csv_rows_text(&table->rows, table->columns[column]);
}

/* How the runtime numbered the GPUs is not known, so these numbers must be taken for none of them.
 */
static int device_of(size_t agent)
{
    return READER_MOST_DEVICES + (int)agent;
}

static bool take_time(struct reader *reader, const struct table *table, enum column column,
                      int64_t *time_ns)
{
    return parse_i64(cell(table, column), time_ns) ||
           reader_refuse_line(reader,
                              "has '%.40s' for its %s, which is no whole number of nanoseconds; "
                              "give the file as rocprofv3 wrote it",
                              cell(table, column), TITLES[column]);
}

static bool take_kernel(struct reader *reader, struct builder *builder, struct table *table)
{
    struct gpu_work work = {.kind = MARK_KERNEL, .name = cell(table, NAME)};
    if (table->rows.count < table->width)
        return reader_refuse_line(reader, "is cut short");
    if (!*work.name)
        return reader_refuse_line(reader, "names no kernel");
    if (!take_time(reader, table, START, &work.from_ns) ||
        !take_time(reader, table, END, &work.to_ns))
        return false;
    text_list *agents = &table->agents;
    size_t agent =
        (size_t)text_place(cell(table, AGENT), agents->items, agents->count, (int)agents->count);
    if (agent == READER_MOST_DEVICES)
        return timeline_refuse(reader, "has more than %d GPUs", READER_MOST_DEVICES);
    if (agent == agents->count)
        text_list_add(agents, &builder->arena, cell(table, AGENT));
    work.device = device_of(agent);
    uint64_t queue = 0;
    parse_u64(cell(table, QUEUE), &queue);
    work.stream = (uint32_t)queue;
    builder_add_work(builder, &work);
    return true;
}

/* By the order of the GPUs if rows say "GPU 0", and else by the number of the node. */
static void identify(struct builder *builder, const struct table *table, uint64_t node, int order,
                     const char *address)
{
    for (size_t i = 0; i < table->agents.count; i++) {
        const char *name = table->agents.items[i];
        if (parse_numbered(name, "GPU ", "") == order ||
            parse_numbered(name, text_after(name, "Agent ") ? "Agent " : "", "") == (int)node)
            builder_identify_gpu(builder, 0, device_of(i), address);
    }
}

static void read_agents(struct builder *builder, const struct table *table,
                        struct text_input *input)
{
    static const char *const titles[] = {"Logical_Node_Id", "Domain", "Location_Id"};
    struct csv_rows rows = {0};
    size_t columns[COUNT_OF(titles)];
    csv_rows_next(&rows, input);
    size_t type_column = csv_rows_find(&rows, "Agent_Type");
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        columns[i] = csv_rows_find(&rows, titles[i]);
    for (int order = 0; order < READER_MOST_DEVICES && csv_rows_next(&rows, input);) {
        uint64_t numbers[COUNT_OF(titles)];
        bool is_gpu = text_equal(csv_rows_text(&rows, type_column), "GPU");
        for (size_t i = 0; i < COUNT_OF(titles); i++)
            is_gpu &= parse_u64(csv_rows_text(&rows, columns[i]), &numbers[i]);
        if (is_gpu)
            identify(builder, table, numbers[0], order++,
                     rocm_pci_address((int64_t)numbers[1], (int64_t)numbers[2]).text);
    }
    buffer_release(&rows.text);
}

static void identify_gpus(struct reader *reader, struct builder *builder, const struct table *table)
{
    const char *ending = strstr(text_base_name(reader->path), "kernel_trace.csv");
    if (!ending)
        return;
    const char *const packings[] = {"", ".gz"};
    for (size_t i = 0; i < COUNT_OF(packings); i++) {
        char path[PATH_MAX];
        struct text_input input = {0};
        if (text_format(path, sizeof path, "%.*sagent_info.csv%s", (int)(ending - reader->path),
                        reader->path, packings[i]) &&
            text_input_open(&input, path))
            read_agents(builder, table, &input);
        text_input_close(&input);
    }
}

static bool fill(struct reader *reader, struct builder *builder)
{
    struct table table = {0};
    builder->uses_boot_clock = true;
    bool is_fine = true;
    while (is_fine && !builder_has_failed(builder) && csv_rows_next(&table.rows, &reader->input)) {
        if (has_column(&table.rows, TITLES[NAME]))
            is_fine = take_header(reader, &table);
        else if (table.width)
            is_fine = take_kernel(reader, builder, &table);
    }
    buffer_release(&table.rows.text);
    if (!is_fine || reader->input.error)
        return reader->input.error ? reader_fail(reader, reader->input.error) : false;
    identify_gpus(reader, builder, &table);
    return table.agents.count || reader_pass_over(reader, ROCM_NO_KERNELS);
}

const struct format ROCPROF_CSV_FORMAT = TIMELINE_FORMAT("rocprofv3", recognises, fill);
