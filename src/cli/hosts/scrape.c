#include "cli/hosts/scrape.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "cli/tui/state/fleet.h"
#include "formats/read/reader.h"
#include "formats/write/prometheus.h"

static const double LIMIT_S = 30;
/* Beyond this age, `serve` has been repeating a device's old figures. */
static const double STALE_S = 120;

enum {
    MOST_NODES = 100000,
    MOST_HOLDERS = 1024 /* of a device */
};

static const char LISTED_SERIES[] =
    "__name__=~\"ergtop_node_power_watts|ergtop_node_unmeasured|ergtop_node_simulated|"
    "ergtop_device_info|ergtop_device_holder|ergtop_display_only|"
    "ergtop_busy_ratio|ergtop_busy_method_info|ergtop_memory_used_bytes|ergtop_memory_total_bytes|"
    "ergtop_power_watts|ergtop_sample_age_seconds|ergtop_all_sampled_seconds_total\"";

/* A counter is left out, as it began whenever its `serve` did. */
static void learn_names(struct scrape *scrape)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *info = metric_info(metric);
        for (int is_nodes = 0; is_nodes < 2 && info->kind != KIND_TOTAL; is_nodes++) {
            if (!(info->scopes & (is_nodes ? SCOPE_SAMPLE : SCOPE_DEVICE)))
                continue;
            struct short_text name = prometheus_metric_name(
                is_nodes ? SERIES_NODE_METRIC : SERIES_DEVICE_METRIC, metric);
            enum metric *known =
                index_get(&scrape->metrics_by_name, &scrape->names_arena, name.text, sizeof *known);
            if (known)
                *known = metric;
        }
    }
}

static bool fail(struct scrape *scrape, const char *cause)
{
    buffer_format(&scrape->error, "cannot show what '%s' has: %s", prometheus_name(scrape->client),
                  cause);
    return false;
}

static const char *instance_of(const struct label *labels)
{
    const char *instance = prometheus_label(labels, "instance");
    return instance ? instance : "-";
}

/* NULL once the round has failed. */
static struct scraped_node *add_node(struct scrape *scrape, const struct label *labels)
{
    struct arena *arena = &scrape->arena;
    struct scraped_node *node =
        index_get(&scrape->nodes_by_instance, arena, instance_of(labels), sizeof *node);
    if (node && !node->instance) {
        node->instance = arena_copy(arena, instance_of(labels));
        node->host = arena_copy(arena, prometheus_label(labels, "host"));
        ARENA_APPEND(arena, &scrape->nodes, &node);
    }
    if (!arena->failed && scrape->nodes.count <= MOST_NODES)
        return node;
    fail(scrape, arena->failed ? strerror(ENOMEM) : "there are too many nodes; use --match");
    return NULL;
}

static bool take_known_node(void *scrape, const struct label *labels, double value)
{
    (void)value;
    return add_node(scrape, labels);
}

/* Two machines under one name would get each other's figures. Replicas of a server agree. */
static bool take_current_node(void *context, const struct label *labels, double age_s)
{
    struct scrape *scrape = context;
    struct scraped_node *node = add_node(scrape, labels);
    if (!node)
        return false;
    if (!text_equal(node->host, prometheus_label(labels, "host")))
        return fail(scrape, TEXT("several machines are the instance '%.200s'; choose with --match",
                                 node->instance));
    node->age_s = node->sample ? fmax(node->age_s, age_s) : age_s;
    if (!node->sample)
        node->sample = snapshot_new();
    return node->sample || fail(scrape, strerror(ENOMEM));
}

static struct erg_device *find_device(struct erg_snapshot *sample, const struct label *labels)
{
    const char *id = prometheus_label(labels, "device");
    const struct erg_device *known = snapshot_find_device(sample, id);
    if (known)
        return &sample->devices.items[known - sample->devices.items];
    struct erg_device *device =
        id && sample->devices.count < READER_MOST_DEVICES ? snapshot_add_device(sample) : NULL;
    if (!device)
        return NULL;
    values_set_text(&device->values, METRIC_ID, id);
    values_set_text(&device->values, METRIC_KIND, prometheus_label(labels, "kind"));
    device->id = values_text(&device->values, METRIC_ID);
    return device;
}

static void add_facts(struct erg_values *values, const struct label *labels)
{
    for (; labels->name; labels++) {
        enum metric metric = metric_find(labels->name);
        const struct metric_info *info = metric < METRIC_COUNT ? metric_info(metric) : NULL;
        uint64_t index;
        if (metric == METRIC_INDEX && parse_u64(labels->text, &index))
            values_set(values, metric, NULL, (double)index);
        else if (info && info->scopes & SCOPE_DEVICE && info->unit <= UNIT_LIST &&
                 !info->per_name && metric != METRIC_ID && metric != METRIC_STATE)
            values_set_text(values, metric, labels->text);
    }
}

static void add_holder(struct erg_device *device, const struct label *labels)
{
    static const struct {
        const char *label;
        enum metric metric;
    } owners[] = {{"user", METRIC_USER},
                  {"slurm_job", METRIC_JOB},
                  {"pod_uid", METRIC_POD},
                  {"pod_namespace", METRIC_POD_NAMESPACE},
                  {"pod_name", METRIC_POD_NAME}};
    struct erg_client *client =
        device->clients.count < MOST_HOLDERS ? device_add_client(device) : NULL;
    for (size_t i = 0; client && i < COUNT_OF(owners); i++)
        values_set_text(&client->values, owners[i].metric,
                        prometheus_label(labels, owners[i].label));
}

static void add_value(struct erg_values *values, enum metric metric, const struct label *labels,
                      double number)
{
    const struct metric_info *info = metric_info(metric);
    const char *name = info->per_name ? prometheus_label(labels, info->name_label) : NULL;
    if (info->per_name && !name)
        return;
    if (info->word_label)
        values_add_word(values, metric, name, prometheus_label(labels, info->word_label));
    else if (info->unit > UNIT_LIST)
        values_set_if_plausible(values, metric, name, number);
    const char *in_total = prometheus_label(labels, "in_total");
    if (metric == METRIC_POWER && in_total)
        values_set(values, METRIC_IN_TOTAL, NULL, text_equal(in_total, "true"));
}

static bool take_figure(void *context, const struct label *labels, double number)
{
    struct scrape *scrape = context;
    struct scraped_node *node = index_find(&scrape->nodes_by_instance, instance_of(labels));
    const char *name = prometheus_label(labels, "__name__");
    const enum metric *metric = name ? index_find(&scrape->metrics_by_name, name) : NULL;
    if (!node || !node->sample || !metric)
        return true;
    if (text_after(name, "ergtop_node_")) {
        add_value(&node->sample->values, *metric, labels, number);
        return true;
    }
    struct erg_device *device = find_device(node->sample, labels);
    if (device)
        add_value(&device->values, *metric, labels, number);
    return true;
}

static bool take_listed(void *context, const struct label *labels, double number)
{
    struct scrape *scrape = context;
    struct scraped_node *node = index_find(&scrape->nodes_by_instance, instance_of(labels));
    const char *name = prometheus_label(labels, "__name__");
    if (!node || !node->sample)
        return true;
    if (text_equal(name, "ergtop_all_sampled_seconds_total")) {
        node->is_current_release = true;
        node->gpus_id = arena_copy(&scrape->arena, prometheus_label(labels, "gpus_id"));
    }
    struct erg_device *device =
        prometheus_label(labels, "kind") ? find_device(node->sample, labels) : NULL;
    if (!device)
        return take_figure(scrape, labels, number);
    if (text_equal(name, "ergtop_device_info"))
        add_facts(&device->values, labels);
    else if (text_equal(name, "ergtop_device_holder"))
        add_holder(device, labels);
    else if (text_equal(name, "ergtop_device_state"))
        values_set_text(&device->values, METRIC_STATE, prometheus_label(labels, "state"));
    else if (text_equal(name, "ergtop_sample_age_seconds") && number > STALE_S)
        device->state = STATE_STALE;
    else
        return take_figure(scrape, labels, number);
    return true;
}

/* The text is NULL without memory. */
static bool ask(struct scrape *scrape, const char *text,
                bool (*take)(void *context, const struct label *labels, double value))
{
    struct prometheus_query query = {text, 0, LIMIT_S, &scrape->stop, take, scrape};
    return text ? prometheus_ask(scrape->client, &query, &scrape->error) == PROMETHEUS_DONE
                : fail(scrape, strerror(ENOMEM));
}

/* Each byte is written as an escape, so that none can mean anything in the query. */
static bool ask_for_details(struct scrape *scrape, const char *match)
{
    char escaped[4 * sizeof scrape->open_instance];
    for (size_t i = 0; scrape->open_instance[i]; i++)
        text_format(escaped + 4 * i, sizeof "\\x00", "\\x%02x",
                    (unsigned char)scrape->open_instance[i]);
    const char *text = arena_format(&scrape->arena, "{__name__=~\"ergtop_.+\",instance=\"%s\",%s}",
                                    escaped, match);
    return ask(scrape, text, take_figure);
}

/* As in a sample: the numbered ones in their order, and then the rest. */
static int compare_devices(const void *first, const void *second)
{
    const struct erg_device *a = first, *b = second;
    double a_index = fmin(values_number(&a->values, METRIC_INDEX), INFINITY);
    double b_index = fmin(values_number(&b->values, METRIC_INDEX), INFINITY);
    if (a_index != b_index)
        return ORDER_OF(a_index, b_index);
    return text_compare_naturally(a->id ? a->id : "", b->id ? b->id : "");
}

static void keep_only_facts(struct erg_device *device)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric_info(metric)->kind != KIND_INFO)
            values_remove(&device->values, metric);
    }
    device->clients.count = 0;
    if (!text_equal(values_text(&device->values, METRIC_STATE), device_state_name(STATE_LOST)))
        device_set_state(device, STATE_STALE);
}

static bool finish_sample(struct scrape *scrape, struct scraped_node *node)
{
    struct erg_snapshot *sample = node->sample;
    /* Its scrapes have begun to fail between two of our queries. */
    if (!sample || (!sample->devices.count && !node->is_current_release)) {
        snapshot_free(sample);
        node->sample = NULL;
        return true;
    }
    if (sample->arena.failed)
        return fail(scrape, strerror(ENOMEM));
    ARRAY_SORT(&sample->devices, compare_devices);
    ARRAY_EACH(struct erg_device, device, &sample->devices) {
        if (device->state != STATE_STALE)
            continue;
        if (values_has(&device->values, METRIC_POWER))
            values_remove(&sample->values, METRIC_POWER);
        keep_only_facts(device);
    }
    fleet_finish_sample(sample);
    return true;
}

static void forget_round(struct scrape *scrape)
{
    ARRAY_EACH(struct scraped_node *const, node, &scrape->nodes)
        snapshot_free((*node)->sample);
    memset(&scrape->nodes, 0, sizeof scrape->nodes);
    index_release(&scrape->nodes_by_instance);
    arena_release(&scrape->arena);
    buffer_release(&scrape->error);
}

/* A node that is down has no series, so it is known by the last hour, or by its job's name. */
void scrape_ask(struct scrape *scrape)
{
    if (!scrape->metrics_by_name.count)
        learn_names(scrape);
    forget_round(scrape);
    struct arena *arena = &scrape->arena;
    const char *match = scrape->match ? scrape->match : "";
    const char *current = arena_format(arena, "time() - timestamp(ergtop_node_info{%s})", match);
    const char *listed =
        arena_format(arena, "{%s,%s} or ergtop_device_state{%s} == 1", LISTED_SERIES, match, match);
    const char *known = arena_format(
        arena,
        "last_over_time(ergtop_node_info{%s}[1h]) or on (instance) up{job=\"ergtop\",%s} == 0",
        match, match);
    bool is_fine = ask(scrape, current, take_current_node) && ask(scrape, listed, take_listed) &&
                   (!*scrape->open_instance || ask_for_details(scrape, match)) &&
                   ask(scrape, known, take_known_node);
    for (size_t i = 0; is_fine && i < scrape->nodes.count; i++)
        is_fine = finish_sample(scrape, scrape->nodes.items[i]);
}

void scrape_release(struct scrape *scrape)
{
    forget_round(scrape);
    index_release(&scrape->metrics_by_name);
    arena_release(&scrape->names_arena);
    prometheus_close(scrape->client);
}
