#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/process.h"
#include "cli/serve/service.h"
#include "cli/stream.h"

#ifdef ERGTOP_LIBEVENT
static const bool HAS_WEB_SERVER = true;
#else
static const bool HAS_WEB_SERVER = false;
#endif

static const double LONGEST_IDLE_S = 24 * 3600;
/* Kubernetes kills a pod 30 s after it has asked it to stop. */
static const int64_t LONGEST_FAREWELL_NS = 25 * NS_PER_S;

static bool parse_groupings(const char *list, unsigned *groupings)
{
    *groupings = 0;
    if (text_equal(list, "none"))
        return true;
    do {
        size_t length = strcspn(list, ",");
        struct short_text word = short_text("%.*s", (int)length, list);
        enum grouping grouping = text_place(word.text, GROUPING_NAMES, GROUPING_COUNT, GROUP_NONE);
        if (grouping == GROUP_NONE)
            return false;
        *groupings |= GROUPING_BIT(grouping);
        list += length;
    } while (*list++);
    return true;
}

static double or_default(double given, double fallback)
{
    return given > 0 ? given : fallback;
}

/* Gives an exit status, once it has said what is wrong. */
static int choose_settings(const struct options *options, struct service_settings *settings)
{
    *settings = (struct service_settings){
        .address = options->listen ? options->listen : "127.0.0.1:9835",
        .idle_s = or_default(options->idle_timeout_s, 30),
        .exporter.interval_s = or_default(options->interval_s, 1),
        .exporter.limits.most_named = options->max_groups ? (size_t)options->max_groups : 256,
        .exporter.limits.keep_s = or_default(options->keep_s, 300),
        .exporter.shows_command_lines = options->command_lines,
        .exporter.has_dcgm_names = text_equal(options->names, "dcgm"),
        .exporter.node_name = options->node_name,
    };
    if (settings->idle_s > LONGEST_IDLE_S)
        return REFUSE_WITH("option '--idle-timeout' needs a time of at most 24 hours");
    const char *by = options->by ? options->by : "user,job,pod";
    if (parse_groupings(by, &settings->exporter.groupings))
        return EXIT_SUCCESS;
    return REFUSE_WITH(
        "option '--by' needs some of user, job, pod, container and process, or none, not '%s'", by);
}

static atomic_bool wants_last_scrape;

static void ask_for_last_scrape(int number)
{
    (void)number;
    wants_last_scrape = true;
    raise(SIGTERM);
}

/* What the counters have gained since the last scrape would end with the program. */
static int await_last_scrape(struct service *service, struct stream *stream)
{
    int64_t end_ns = clock_monotonic_ns() + LONGEST_FAREWELL_NS -
                     ns_of(fmin(service->exporter.settings.interval_s, 60));
    if (!service->scrape_count || end_ns < clock_monotonic_ns())
        return EXIT_SUCCESS;
    print_error("stopping after the next scrape, or in %.0f s", seconds_of(LONGEST_FAREWELL_NS));
    int status = EXIT_SUCCESS;
    /* The scrape must have a sample from after the signal. */
    uint64_t scrape_count = UINT64_MAX;
    for (struct erg_snapshot *snapshot; !status && service->scrape_count <= scrape_count &&
                                        clock_monotonic_ns() < end_ns &&
                                        (snapshot = stream_next(stream));) {
        status = service_publish(service, snapshot);
        snapshot_free(snapshot);
        if (scrape_count == UINT64_MAX)
            scrape_count = service->scrape_count;
    }
    return status;
}

static int publish_samples(struct service *service, struct stream *stream)
{
    sampler_list_idle_clients(stream->monitor->sampler, true);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ask_for_last_scrape}, NULL);
    machine_read_boot_id(stream->monitor->os, service->exporter.node.boot_id);
    print_error("serving %shttp://%s/metrics",
                stream->monitor->os->simulated ? "SIMULATED data at " : "", service->address.text);
    int status = EXIT_SUCCESS;
    for (struct erg_snapshot *snapshot; !status && (snapshot = stream_next(stream));) {
        status = service_publish(service, snapshot);
        snapshot_free(snapshot);
    }
    return stream->error == -EINTR && wants_last_scrape ? await_last_scrape(service, stream)
                                                        : status;
}

static int serve(const struct options *options, const struct service_settings *settings)
{
    struct service service;
    int status = service_open(&service, settings);
    if (!status) {
        struct stream stream;
        status = stream_open(&stream, options);
        if (!status)
            status = publish_samples(&service, &stream);
        status = stream_close(&stream, status);
    }
    service_close(&service);
    return status;
}

static int run(const struct options *options)
{
    if (!HAS_WEB_SERVER)
        return FAIL_WITH(
            "'serve' was left out of this build; install libevent-dev (or libevent-devel) "
            "and build again");
    struct service_settings settings;
    return choose_settings(options, &settings) ? EXIT_USAGE : serve(options, &settings);
}

const struct command SERVE_COMMAND = {
    .name = "serve",
    .usage = "serve [OPTION]...",
    .summary = "Serve this machine's figures to Prometheus.\n"
               "It answers HTTP requests for /metrics, /json and /healthz.",
    .examples = "  ergtop serve                          for this machine alone\n"
                "  ergtop serve --listen :9835           for the network; no TLS, no log-in\n"
                "  ergtop serve --by job,process --max-groups 50\n"
                "  ergtop serve --names dcgm             for dcgm-exporter's dashboards too\n",
    .run = run,
};
