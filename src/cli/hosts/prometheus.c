/* Prometheus as the live view's channel. A thread asks it, so that no key waits for a reply. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/os/clock.h"
#include "base/os/worker.h"
#include "cli/hosts/scrape.h"
#include "cli/hosts/show.h"

#define USUAL_PORT ":9835"

/* Prometheus scrapes once a minute by default, and itself gives a value for up to five. */
static const double OLD_SCRAPE_S = 150;
static const int64_t SLOW_REPLY_NS = 10 * NS_PER_S;
/* An update that comes this late follows a stop, as by Ctrl-Z. */
static const int64_t STOPPED_NS = 3 * NS_PER_S;
static const int64_t POLL_NS = 50 * NS_PER_MS;

/* What a host of the list is to Prometheus. */
struct target_host {
    char instance[256];
    uint64_t round; /* the latest that told of it */
};

struct prometheus_channel {
    struct channel channel;
    struct scrape scrape;
    struct worker *worker;
    struct index targets; /* by the host's name */
    const struct host *detailed;
    uint64_t round;
    bool is_asking;
    bool was_stopped; /* since it last asked, so that the reply is old */
    int64_t began_ns;
    int64_t asked_ns;
    int64_t round_ns; /* how long the latest took, which for a large fleet is many seconds */
};

static void ask(void *scrape)
{
    scrape_ask(scrape);
}

static bool is_taken(const struct prometheus_channel *source, const char *name)
{
    const struct target_host *target = index_find(&source->targets, name);
    return target && target->round == source->round;
}

/*
 * Its instance, as the operator wrote it; or, where that is an address, its own name, unless that
 * is another's too. Gives "" for an address that a host has left, as a pod does that starts anew.
 */
static struct short_text choose_name(struct prometheus_channel *source,
                                     const struct scraped_node *node)
{
    struct short_text name = short_text("%.255s", node->instance);
    char *port = strrchr(name.text, ':');
    if (port && text_equal(port, USUAL_PORT))
        *port = '\0';
    bool is_address = isdigit((unsigned char)*name.text) || *name.text == '[';
    if (is_address && node->host && !index_find(&source->targets, name.text)) {
        struct short_text own_name = short_text("%.255s", node->host);
        if (!is_taken(source, own_name.text))
            return own_name;
        return node->sample ? name : short_text("%s", "");
    }
    return is_taken(source, name.text) ? short_text("%.255s", node->instance) : name;
}

static void take_node(struct prometheus_channel *source, struct view *view,
                      struct scraped_node *node)
{
    struct short_text name = choose_name(source, node);
    struct host *host = *name.text ? fleet_host(view->fleet, name.text) : NULL;
    struct target_host *target =
        host ? index_get(&source->targets, &view->fleet->arena, name.text, sizeof *target) : NULL;
    if (!target)
        return;
    target->round = source->round;
    text_copy(target->instance, sizeof target->instance, node->instance);
    if (!node->sample) {
        fleet_set_state(view->fleet, host, HOST_DOWN, "Prometheus cannot scrape it");
        return;
    }
    int64_t interval_ns = ns_of(view->interval_s);
    snapshot_set_times(node->sample, source->asked_ns,
                       source->asked_ns - source->began_ns + interval_ns, interval_ns);
    host->machine_hash = fleet_identify(node->sample, node->host, node->gpus_id);
    /* The thread frees the old sample, with its next round. */
    struct erg_snapshot *sample = node->sample;
    node->sample = host->sample;
    host->sample = NULL;
    fleet_take(view, host, sample);
    host->is_older = !node->is_current_release;
    if (!(node->age_s < OLD_SCRAPE_S))
        fleet_set_state(view->fleet, host, HOST_SLOW,
                        TEXT("it was last scraped %.0f s ago", node->age_s));
}

static void doubt_all(struct fleet *fleet, const char *cause)
{
    ARRAY_EACH(struct host *const, host, &fleet->hosts)
        fleet_set_state(fleet, *host, HOST_SLOW, cause);
}

static void take_round(struct prometheus_channel *source, struct view *view)
{
    source->round_ns = clock_monotonic_ns() - source->asked_ns;
    if (source->scrape.error.length) {
        doubt_all(view->fleet, buffer_text(&source->scrape.error));
        return;
    }
    source->round++;
    ARRAY_EACH(struct scraped_node *const, node, &source->scrape.nodes)
        take_node(source, view, *node);
    ARRAY_EACH(struct host *const, host, &view->fleet->hosts) {
        if (!is_taken(source, (*host)->name))
            fleet_set_state(view->fleet, *host, HOST_DOWN, "Prometheus no longer has it");
    }
}

static void begin_round(struct prometheus_channel *source, const struct host *open, int64_t now_ns)
{
    const struct target_host *target = open ? index_find(&source->targets, open->name) : NULL;
    text_copy(source->scrape.open_instance, sizeof source->scrape.open_instance,
              target ? target->instance : "");
    source->detailed = open;
    source->asked_ns = now_ns;
    source->is_asking = true;
    source->was_stopped = false;
    worker_start(source->worker);
}

static void update(struct channel *channel, struct view *view)
{
    struct prometheus_channel *source = (struct prometheus_channel *)channel;
    const struct host *open = view->fleet->open;
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns > channel->due_ns + STOPPED_NS) {
        source->was_stopped = true;
        doubt_all(view->fleet, "asking Prometheus again");
    }
    if (source->is_asking && worker_is_idle(source->worker)) {
        source->is_asking = false;
        if (!source->was_stopped)
            take_round(source, view);
        /* Keys come before the rows are made, which takes as long again. */
        channel->due_ns = clock_monotonic_ns();
        channel->is_unchanged = true;
        return;
    }
    /* The server gets at least as much rest as work. */
    int64_t next_ns = source->asked_ns + max_ns(ns_of(view->interval_s), 2 * source->round_ns);
    if (source->was_stopped || (open && open != source->detailed))
        next_ns = now_ns;
    if (source->is_asking && now_ns > source->asked_ns + source->round_ns + SLOW_REPLY_NS)
        doubt_all(view->fleet, "Prometheus is slow to answer");
    if (!source->is_asking && now_ns >= next_ns)
        begin_round(source, open, now_ns);
    channel->due_ns = source->is_asking ? now_ns + POLL_NS : next_ns;
    channel->is_unchanged = !fleet_publish(view);
}

/* The first round comes before the screen, so that a wrong address or token ends in a message. */
static int watch(struct prometheus_channel *source, struct view *view,
                 const struct options *options)
{
    struct scrape *scrape = &source->scrape;
    source->began_ns = source->asked_ns = clock_monotonic_ns();
    scrape_ask(scrape);
    if (scrape->error.length)
        return FAIL_WITH("%s", buffer_text(&scrape->error));
    if (!scrape->nodes.count)
        return FAIL_WITH("'%s' has no series of 'ergtop serve' from the last hour%s",
                         prometheus_name(scrape->client), scrape->match ? " that match" : "");
    take_round(source, view);
    view->fleet->is_settled = true;
    source->channel.due_ns = clock_monotonic_ns();
    int error = worker_create(ask, NULL, scrape, &source->worker);
    if (error)
        return FAIL_WITH("cannot start the live view: %s", strerror(-error));
    int status = hosts_show(view, &source->channel, options);
    scrape->stop = true;
    worker_wait(source->worker, INT64_MAX, NULL);
    worker_dismiss(source->worker, INT64_MAX);
    return status;
}

int hosts_run_from_prometheus(struct view *view, const struct options *options)
{
    struct prometheus_channel source = {.channel = {update, .ready_fd = -1}};
    struct scrape *scrape = &source.scrape;
    scrape->match = prometheus_bare_match(options->match, &view->fleet->arena);
    scrape->client = prometheus_open(options->prometheus, options->token_file, &scrape->error);
    int status = scrape->client ? watch(&source, view, options)
                                : FAIL_WITH("%s", buffer_text(&scrape->error));
    scrape_release(scrape);
    index_release(&source.targets);
    return status;
}
