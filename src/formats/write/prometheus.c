#include "formats/write/prometheus.h"

#include <ctype.h>
#include <string.h>

#define GROUP_HELP(group)                                                                          \
    "The sum over the GPU processes of a " group ". Watts and joules are estimates."

/* For a row of the metric table, `name` is a prefix, and any `help` replaces the row's. */
static const struct {
    const char *name;
    const char *help;
    int decimals;
} KINDS[] = {
    [SERIES_NODE_INFO] = {"ergtop_node_info", .help = "The machine's name and ergtop's version."},
    [SERIES_SAMPLES] = {"ergtop_samples_total", .help = "Samples taken."},
    [SERIES_MISSED_SAMPLES] = {"ergtop_missed_samples_total",
                               .help = "Intervals that passed without a sample."},
    [SERIES_NODE_MISSING_READINGS] =
        {"ergtop_node_missing_readings",
         .help = "What could not be read of the machine as a whole; `ergtop doctor` says why."},
    [SERIES_NODE_METRIC] = {.name = "ergtop_node_"},
    [SERIES_DEVICE_INFO] = {"ergtop_device_info", .help = "What each device is."},
    [SERIES_DEVICE_STATE] = {"ergtop_device_state",
                             .help =
                                 "1 for the state that the device is in, and 0 for the others."},
    [SERIES_DEVICE_METRIC] = {.name = "ergtop_"},
    [SERIES_DEVICE_HOLDER] = {"ergtop_device_holder", .help = "1 for each that holds the device."},
    [SERIES_ALL_SAMPLED] = {"ergtop_all_sampled_seconds_total",
                            "The time that the counters with this `since` cover.", 3},
    [SERIES_ALL_DRAWN] =
        {"ergtop_all_gpu_energy_joules_total",
         "All that the node's GPUs drew, held or not, with what else is on their rails.", 3},
    [SERIES_ALL_UNMEASURED] = {"ergtop_all_unmeasured_seconds_total",
                               "The sum of the times in which a GPU gave no reading of power.", 3},
    [SERIES_ALL_METRIC] = {"ergtop_all_", .help = GROUP_HELP("node")},
    [SERIES_COUNTERS_INFO] = {"ergtop_counters_info",
                              .help = "The start of `serve` that has a holder's counters."},
    [SERIES_USER_METRIC] = {"ergtop_user_", .help = GROUP_HELP("user")},
    [SERIES_JOB_METRIC] = {"ergtop_job_", .help = GROUP_HELP("job")},
    [SERIES_POD_METRIC] = {"ergtop_pod_", .help = GROUP_HELP("pod")},
    [SERIES_CONTAINER_METRIC] = {"ergtop_container_", .help = GROUP_HELP("container")},
    [SERIES_PROCESS_METRIC] = {"ergtop_process_", .help = GROUP_HELP("process")},
    [SERIES_READ_ERRORS] = {"ergtop_read_errors_total",
                            .help = "Failed reads of values that the device has given before, and "
                                    "samples in which it did not answer."},
    [SERIES_MISSING_READINGS] =
        {"ergtop_missing_readings",
         .help = "What could not be read of the device; `ergtop doctor` says why."},
    [SERIES_SAMPLE_AGE] = {"ergtop_sample_age_seconds",
                           "Time since the device's driver last answered.", 3},
};

/* The ends of keys, in Prometheus's words. It keeps `_count` for histograms. */
static const struct {
    const char *end;
    const char *words;
} UNITS[] = {
    {"_per_s", "_per_second"}, {"_s", "_seconds"}, {"_hz", "_hertz"},
    {"_w", "_watts"},          {"_j", "_joules"},  {"_c", "_celsius"},
    {"_v", "_volts"},          {"_count", "s"},    {"", ""},
};

static bool ends_in(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && text_equal(text + length - end_length, end);
}

static void write_escaped(struct buffer *out, const char *text, bool is_quoted)
{
    while (*text) {
        uint32_t character;
        size_t size = text_decode(text, &character);
        if (character == '\\' || (character == '"' && is_quoted))
            buffer_format(out, "\\%c", *text);
        else if (character == '\n')
            buffer_add(out, "\\n");
        else if (character == REPLACEMENT_CHARACTER || text_is_control(character))
            buffer_add(out, "\xef\xbf\xbd");
        else
            buffer_add_bytes(out, text, size);
        text += size;
    }
}

void prometheus_write_labels(struct buffer *out, const struct label *labels)
{
    for (const struct label *label = labels; label && label->name; label++) {
        buffer_add(out, label == labels ? "" : ",");
        buffer_add(out, label->name);
        buffer_add(out, "=\"");
        write_escaped(out, label->text, true);
        buffer_add(out, "\"");
    }
}

struct short_text prometheus_metric_name(enum series_kind kind, enum metric metric)
{
    const struct metric_info *info = metric_info(metric);
    const char *suffix = info->kind == KIND_TOTAL ? "_total" : "";
    if (info->kind == KIND_INFO && info->word_label)
        suffix = "_info";
    size_t unit = 0;
    while (!ends_in(info->key, UNITS[unit].end))
        unit++;
    int stem_length = (int)(strlen(info->key) - strlen(UNITS[unit].end));
    return short_text("%s%.*s%s%s", KINDS[kind].name, stem_length, info->key, UNITS[unit].words,
                      suffix);
}

/* Prints the help and the type, and gives the name. */
static struct short_text write_heading(struct buffer *out, const struct metric_series *series)
{
    const char *help = KINDS[series->kind].help;
    struct short_text name = short_text("%s", KINDS[series->kind].name);
    if (series->metric == METRIC_COUNT) {
        buffer_format(out, "# HELP %s %s", name.text, help);
    } else {
        const struct metric_info *info = metric_info(series->metric);
        name = prometheus_metric_name(series->kind, series->metric);
        buffer_format(out, "# HELP %s %c%s (`%s`). ", name.text, toupper(*info->title),
                      info->title + 1, info->key);
        write_escaped(out, help ? help : info->help, false);
    }
    buffer_format(out, "\n# TYPE %s %s\n", name.text,
                  ends_in(name.text, "_total") ? "counter" : "gauge");
    return name;
}

static int compare_series(const void *first, const void *second)
{
    const struct metric_series *a = first, *b = second;
    if (a->kind != b->kind)
        return ORDER_OF(a->kind, b->kind);
    return a->metric != b->metric ? ORDER_OF(a->metric, b->metric) : ORDER_OF(a->place, b->place);
}

void prometheus_write(struct buffer *out, struct series_list *list)
{
    struct short_text name;
    ARRAY_SORT(&list->all, compare_series);
    ARRAY_EACH(const struct metric_series, series, &list->all) {
        if (series == list->all.items || series[-1].kind != series->kind ||
            series[-1].metric != series->metric)
            name = write_heading(out, series);
        buffer_add(out, name.text);
        buffer_add(out, series->labels ? "{" : "");
        prometheus_write_labels(out, series->labels);
        buffer_add(out, series->labels ? "} " : " ");
        buffer_add_number(out, series->number,
                          series->metric == METRIC_COUNT ? KINDS[series->kind].decimals
                                                         : metric_unit(series->metric)->decimals);
        buffer_add(out, "\n");
    }
}
