#include "formats/write/jsonl.h"

#include "ergtop.h"

void jsonl_begin_line(struct buffer *out, const char *type)
{
    buffer_add(out, "{");
    json_number_member(out, "format", JSONL_FORMAT, 0);
    json_text_member(out, "type", type);
}

static void add_value(struct buffer *out, const struct erg_value *value)
{
    switch (metric_info(value->metric)->unit) {
    case UNIT_TEXT:
        json_text(out, value->text);
        break;
    case UNIT_LIST:
        json_words(out, value->text);
        break;
    case UNIT_FLAG:
        buffer_add(out, value->number > 0 ? "true" : "false");
        break;
    default:
        buffer_add_number(out, value->number, metric_unit(value->metric)->decimals);
    }
}

/* Writes each value as a member of the open object. */
static void add_values(struct buffer *out, const struct erg_values *values)
{
    for (size_t i = 0; i < values->list.count; i++) {
        const struct erg_value *value = &values->list.items[i];
        const struct metric_info *info = metric_info(value->metric);
        bool is_first = i == 0 || value[-1].metric != value->metric;
        bool is_last = i + 1 == values->list.count || value[1].metric != value->metric;
        if (is_first) {
            json_key(out, info->key);
            buffer_add(out, info->per_name ? "{" : "");
        }
        if (info->per_name)
            json_key(out, value->label);
        add_value(out, value);
        buffer_add(out, is_last && info->per_name ? "}" : "");
    }
}

static void add_time(struct buffer *out, int64_t time_ns)
{
    json_separate(out);
    buffer_add_number(out, seconds_of(time_ns), 6);
}

static void add_points(struct buffer *out, const energy_points *points)
{
    bool has_gap = false;
    json_begin_array(out, "energy_steps");
    ARRAY_EACH(const struct energy_point, point, points) {
        buffer_add(out, point == points->items ? "[" : ",[");
        add_time(out, point->time_ns);
        buffer_add(out, ",");
        buffer_add_number(out, point->joules, 6);
        buffer_add(out, "]");
        has_gap |= point->follows_gap;
    }
    buffer_add(out, "]");
    if (!has_gap)
        return;
    json_begin_array(out, "energy_gap_ends");
    ARRAY_EACH(const struct energy_point, point, points) {
        if (point->follows_gap)
            add_time(out, point->time_ns);
    }
    buffer_add(out, "]");
}

static void add_clients(struct buffer *out, const char *key, const client_list *clients)
{
    json_begin_array(out, key);
    ARRAY_EACH(const struct erg_client, client, clients) {
        json_begin_object(out);
        add_values(out, &client->values);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_device(struct buffer *out, const struct erg_device *device)
{
    json_begin_object(out);
    add_values(out, &device->values);
    if (device->points.count)
        add_points(out, &device->points);
    add_clients(out, "clients", &device->clients);
    if (device->corrections.count)
        add_clients(out, "corrections", &device->corrections);
    buffer_add(out, "}");
}

void jsonl_add_sample(struct buffer *out, const struct erg_snapshot *snapshot)
{
    out->failed |= snapshot->arena.failed;
    if (out->failed)
        return;
    jsonl_begin_line(out, "sample");
    add_values(out, &snapshot->values);
    json_begin_array(out, "devices");
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        add_device(out, device);
    buffer_add(out, "]}\n");
}

static void add_start(struct buffer *out, const struct run_header *header)
{
    jsonl_begin_line(out, "start");
    json_text_member(out, "version", erg_version());
    json_text_member(out, "host", header->host);
    json_text_member(out, "boot_id", header->boot_id);
    if (header->knows_suspension)
        json_number_member(out, "suspended_s", seconds_of(max_ns(header->suspended_ns, 0)), 3);
    json_text_member(out, "imported_from", header->imported_from);
    json_text_member(out, "clock", header->uses_wall_clock ? "wall" : NULL);
    if (header->is_excerpt)
        json_flag_member(out, "excerpt", true);
    if (header->is_simulated)
        json_flag_member(out, "simulated", true);
    if (header->kind == RECORDING_RUN) {
        json_texts_member(out, "command", header->command, header->word_count);
        json_whole_member(out, "pid", header->pid, 1);
        json_text_member(out, "job", header->job && *header->job ? header->job : NULL);
        json_text_member(out, "launch", header->launch && *header->launch ? header->launch : NULL);
        json_whole_member(out, "rank", header->rank, 0);
        json_whole_member(out, "ranks", header->ranks, 1);
        json_whole_member(out, "repetition", header->repetition, 1);
        json_number_member(out, "energy_period_s", seconds_of(header->energy_period_ns), 6);
    }
    buffer_add(out, "}\n");
}

static void add_end(struct buffer *out, const struct record *end)
{
    jsonl_begin_line(out, "end");
    json_whole_member(out, "exit_status", end->exit_status, 0);
    if (end->losses.count)
        json_texts_member(out, "losses", end->losses.items, end->losses.count);
    buffer_add(out, "}\n");
}

void jsonl_add_record(struct buffer *out, const struct record *record)
{
    if (record->text) {
        buffer_add(out, record->text);
        buffer_add(out, "\n");
    } else if (record->type == RECORD_START) {
        add_start(out, &record->header);
    } else if (record->type == RECORD_SAMPLE) {
        jsonl_add_sample(out, record->snapshot);
    } else if (record->type == RECORD_REGIONS) {
        jsonl_add_marks(out, &record->marks);
    } else {
        add_end(out, record);
    }
}
