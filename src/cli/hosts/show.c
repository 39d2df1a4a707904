#include "cli/hosts/show.h"

#include <math.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "cli/signals.h"
#include "cli/tui/draw/overview_text.h"

/* Ends the view after --count intervals. */
struct limited_channel {
    struct channel channel;
    struct channel *inner;
    int64_t end_ns;
};

static const double SSH_INTERVAL_S = 1;
static const double PROMETHEUS_INTERVAL_S = 5;
static const double LEAST_INTERVAL_S = 0.02;
static const double LONGEST_INTERVAL_S = 3600;

/* An option that was given, and that the source cannot honour; or NULL. */
static const char *find_misfit(const struct options *options)
{
    bool asks_prometheus = !options->hosts;
    const struct {
        const char *name;
        bool is_misfit;
    } all[] = {{"--record", options->record},
               {"--pid", options->pid},
               {"--demo-if-no-gpu", options->demo_if_no_gpu},
               {"--prometheus", options->prometheus && !asks_prometheus},
               {"--device", options->devices && asks_prometheus},
               {"--source", options->sources && asks_prometheus},
               {"--root", options->root && asks_prometheus},
               {"--demo", options->demo && asks_prometheus}};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i].is_misfit)
            return all[i].name;
    }
    return NULL;
}

int hosts_run(const struct options *options)
{
    const char *source = file_command_name(options);
    const char *other = find_misfit(options);
    if (other)
        return REFUSE_WITH("option '%s' does not go with '%s'", other, source);
    if (options->interval_s > 0 &&
        (options->interval_s < LEAST_INTERVAL_S || options->interval_s > LONGEST_INTERVAL_S))
        return REFUSE_WITH("with '%s', the interval must be from 20ms to 1h", source);
    double usual_s = options->hosts ? SSH_INTERVAL_S : PROMETHEUS_INTERVAL_S;
    struct fleet fleet = {.keeps_histories = isatty(STDOUT_FILENO), .has_news = true};
    struct view view = {.fleet = &fleet,
                        .interval_s = options->interval_s > 0 ? options->interval_s : usual_s,
                        .has_fixed_interval = true,
                        .preferences.shows_idle = options->all};
    int status = (options->hosts ? hosts_run_over_ssh : hosts_run_from_prometheus)(&view, options);
    view_release(&view);
    fleet_release(&fleet);
    return status;
}

static void update_until_end(struct channel *channel, struct view *view)
{
    struct limited_channel *limited = (struct limited_channel *)channel;
    limited->inner->update(limited->inner, view);
    *channel = *limited->inner;
    channel->update = update_until_end;
    channel->due_ns = min_ns(channel->due_ns, limited->end_ns);
    channel->has_ended = clock_monotonic_ns() >= limited->end_ns;
}

static bool has_host_up(const struct fleet *fleet)
{
    ARRAY_EACH(struct host *const, host, &fleet->hosts) {
        if ((*host)->state == HOST_UP)
            return true;
    }
    return false;
}

/* A count of 0 is no limit. */
static int print_tables(struct view *view, struct channel *channel, uint64_t count)
{
    int error = 0;
    bool has_figures = false;
    int64_t due_ns = 0;
    for (uint64_t printed = 0; !signals_want_stop(); watch_wait(channel, -1)) {
        channel->update(channel, view);
        int64_t now_ns = clock_monotonic_ns();
        if (view->fleet->is_settled && now_ns >= due_ns) {
            error = overview_print_hosts(view, !printed);
            has_figures |= has_host_up(view->fleet);
            /* Tables that were missed, as after Ctrl-Z, are not made up for with copies. */
            int64_t interval_ns = ns_of(view->interval_s);
            due_ns = (now_ns < due_ns + interval_ns && printed ? due_ns : now_ns) + interval_ns;
            if (++printed == count || error)
                break;
        }
        if (printed)
            channel->due_ns = min_ns(channel->due_ns, due_ns);
    }
    if (!error && !has_figures && !signals_want_stop())
        return FAIL_WITH("no host has given a sample");
    return output_status(error, "standard output");
}

int hosts_show(struct view *view, struct channel *channel, const struct options *options)
{
    signals_interrupt(NULL);
    if (!isatty(STDOUT_FILENO))
        return print_tables(view, channel, options->count ? options->count : 1);
    if (!WATCH_HAS_SCREEN)
        return print_tables(view, channel, options->count);
    if (!watch_prepare())
        return EXIT_FAILURE;
    watch_take_back_keyboard();
    struct limited_channel limited = {{.update = update_until_end}, channel, INT64_MAX};
    double duration_s = ((double)options->count + 1) * view->interval_s;
    if (options->count)
        limited.end_ns = clock_monotonic_ns() + ns_of(fmin(duration_s, LATEST_MONOTONIC_S));
    return watch_on_terminal(view, &limited.channel);
}
