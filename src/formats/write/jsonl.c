#include "formats/write/jsonl.h"

#include <math.h>

#include "ergtop.h"

void jsonl_begin_line(struct buffer *out, const char *type)
{
    buffer_add(out, "{");
    json_number_member(out, "format", JSONL_FORMAT, 0);
    json_text_member(out, "type", type);
}

void jsonl_end_line(struct buffer *out)
{
    buffer_add(out, "}\n");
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

void jsonl_add_values(struct buffer *out, const struct erg_values *values)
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

static void begin_object(struct buffer *out, const struct erg_values *values)
{
    json_begin_object(out);
    jsonl_add_values(out, values);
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
        begin_object(out, &client->values);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_device(struct buffer *out, const struct erg_device *device)
{
    begin_object(out, &device->values);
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
    jsonl_add_values(out, &snapshot->values);
    json_begin_array(out, "devices");
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        add_device(out, device);
    buffer_add(out, "]");
    jsonl_end_line(out);
}

static void add_launch(struct buffer *out, const struct run_header *header)
{
    json_text_member(out, "job", header->job && *header->job ? header->job : NULL);
    json_text_member(out, "launch", header->launch && *header->launch ? header->launch : NULL);
    json_number_member(out, "rank", header->rank >= 0 ? (double)header->rank : NAN, 0);
    json_number_member(out, "ranks", header->ranks > 0 ? (double)header->ranks : NAN, 0);
}

void jsonl_add_start(struct buffer *out, const struct run_header *header)
{
    jsonl_begin_line(out, "start");
    json_text_member(out, "version", erg_version());
    json_text_member(out, "host", header->host);
    json_text_member(out, "boot_id", header->boot_id);
    json_text_member(out, "imported_from", header->imported_from);
    if (header->is_excerpt)
        json_flag_member(out, "excerpt", true);
    if (header->is_simulated)
        json_flag_member(out, "simulated", true);
    if (header->kind == RECORDING_RUN) {
        json_texts_member(out, "command", header->command, header->word_count);
        json_number_member(out, "pid", header->pid ? (double)header->pid : NAN, 0);
        add_launch(out, header);
        json_number_member(out, "repetition", header->repetition ? (double)header->repetition : NAN,
                           0);
        json_number_member(out, "energy_period_s", seconds_of(header->energy_period_ns), 6);
    }
    jsonl_end_line(out);
}

void jsonl_add_end(struct buffer *out, int exit_status, const text_list *losses)
{
    jsonl_begin_line(out, "end");
    json_number_member(out, "exit_status", exit_status >= 0 ? (double)exit_status : NAN, 0);
    if (losses && losses->count)
        json_texts_member(out, "losses", losses->items, losses->count);
    jsonl_end_line(out);
}
