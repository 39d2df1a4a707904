/*
 * Runs `ergtop pipe` on each host through the user's ssh. The pipes are read a few times a second
 * and not as lines come, so the screen is drawn no more often for many hosts than for few.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "cli/hosts/feed.h"
#include "cli/hosts/names.h"
#include "cli/hosts/show.h"
#include "monitor/sampler.h"

enum {
    MOST_SAMPLE_BYTES = 4 << 20,
    /* By default an sshd, such as a jump host's, drops log-ins beyond ten at a time. */
    MOST_STARTS_IN_TICK = 8,
    EXIT_OF_SSH = 255
};

static const int64_t TICK_NS = 250 * NS_PER_MS;
static const int64_t CATCH_UP_NS = 5 * NS_PER_MS;
static const int64_t LONGEST_UPDATE_NS = 15 * NS_PER_MS;
static const int64_t FIRST_PAUSE_NS = NS_PER_S;
static const int64_t LONGEST_PAUSE_NS = 60 * NS_PER_S;
/* How overdue a sample must be for each of these: */
static const int64_t SLOW_NS = 2 * NS_PER_S;
static const int64_t SLOW_FIRST_NS = 5 * NS_PER_S;
static const int64_t LEFT_OUT_NS = 11 * NS_PER_S; /* of the first table; ssh gives up after 10 s */
/* How long a host may be slow. Only a new connection mends one whose clock has stood still. */
static const int64_t HUNG_NS = 28 * NS_PER_S;
static const int64_t BOOT_TIME_STEP_NS = 10 * NS_PER_MS;
static const double MOST_CLOCK_DRIFT = 0.001;

struct link {
    struct feed feed;
    struct links *links;
    struct host *host;
    bool has_sample;          /* since it was last started */
    bool omits_command_lines; /* as its release has no such option */
    int64_t started_ns;
    int64_t sampled_ns;      /* by our clock: when its latest sample was taken, or else its start */
    int64_t clock_offset_ns; /* ours less its own, at the quickest delivery */
    int64_t slow_since_ns;   /* when that was seen, as we may have been stopped; or 0 */
    int64_t pause_ns;        /* before the next try */
    int64_t retry_ns;
};

struct links {
    struct channel channel;
    const struct options *options;
    struct view *view;
    struct reader reader;
    struct link *items;
    size_t count;
    size_t turn; /* of the link that is served next */
    int64_t interval_ns;
    int64_t now_ns;
    int64_t tick_ns; /* when the next one is due */
    int starts_left;
    size_t unserved_count; /* in this tick */
};

/* In single quotes, which sh, csh and fish read alike. */
static void add_option(struct buffer *command, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_format(command, " --%s%s'", name, *value ? "=" : "");
    for (; *value; value++) {
        if (*value == '\'')
            buffer_add(command, "'\\''");
        else
            buffer_add_bytes(command, value, 1);
    }
    buffer_add(command, "'");
}

static void add_command(struct buffer *command, const struct link *link)
{
    const struct options *options = link->links->options;
    buffer_format(command, "%s pipe -i %.0fms",
                  options->remote_ergtop ? options->remote_ergtop : "ergtop",
                  link->links->view->interval_s * 1000);
    buffer_add(command, options->all ? " --all" : "");
    buffer_add(command,
               options->command_lines && !link->omits_command_lines ? " --command-lines" : "");
    add_option(command, "device", options->devices);
    add_option(command, "source", options->sources);
    add_option(command, "root", options->root);
    add_option(command, "demo", options->demo);
}

/*
 * It asks nothing, forwards nothing, and uses a shared connection but starts none, as that would
 * outlive it. It leaves out banners, which would pass for the cause of a failure. The variable is
 * for the ssh of a ProxyJump, which gets none of these options.
 */
static int run_ssh(const void *argument)
{
    const struct link *link = argument;
    struct buffer command = {0};
    add_command(&command, link);
    /* clang-format off */
    const char *const words[] = {
        "ssh", "-Tnax", "-oBatchMode=yes", "-oConnectTimeout=10", "-oControlMaster=no",
        "-oClearAllForwardings=yes", "-oRemoteCommand=none", "-oLogLevel=ERROR", "--",
        link->host->name, buffer_text(&command), NULL};
    /* clang-format on */
    signal(SIGPIPE, SIG_DFL);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (!command.failed && nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
        setenv("SSH_ASKPASS_REQUIRE", "never", 1) == 0)
        execvp(words[0], (char *const *)words);
    dprintf(STDERR_FILENO, "cannot run ssh: %s\n", strerror(errno));
    return EXIT_CANNOT_RUN;
}

/* A sample that waited on its way is old when it comes. No wall clock has a part in this. */
static void note_time(struct link *link, const struct erg_snapshot *sample)
{
    int64_t now_ns = link->links->now_ns, offset_ns = now_ns - sample->monotonic_ns;
    int64_t drift_ns = (int64_t)((double)link->links->interval_ns * MOST_CLOCK_DRIFT);
    if (link->has_sample && sample->monotonic_ns != NO_TIME)
        offset_ns = min_ns(offset_ns, link->clock_offset_ns + drift_ns);
    link->clock_offset_ns = offset_ns;
    link->sampled_ns = sample->monotonic_ns + offset_ns;
    link->has_sample = true;
}

/* A sample has no version. But this release tells how long a GPU with a known load was held. */
static bool is_older(const struct erg_snapshot *sample)
{
    bool has_load = false;
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        if (values_has(&device->values, METRIC_HELD_TIME))
            return false;
        has_load |= device_is_accelerator(device) && values_has(&device->values, METRIC_BUSY);
    }
    return has_load;
}

static uint64_t identify(const struct erg_snapshot *sample)
{
    bool has_clocks = sample->wall_ns != NO_TIME && sample->monotonic_ns != NO_TIME;
    struct short_text boot =
        short_text("%" PRId64, (sample->wall_ns - sample->monotonic_ns) / BOOT_TIME_STEP_NS);
    return fleet_identify(sample, values_text(&sample->values, METRIC_HOST),
                          has_clocks ? boot.text : NULL);
}

static void receive(void *context, struct record *record)
{
    struct link *link = context;
    if (!record->snapshot)
        return;
    note_time(link, record->snapshot);
    link->host->is_older = is_older(record->snapshot);
    link->host->machine_hash = identify(record->snapshot);
    fleet_take(link->links->view, link->host, record->snapshot);
    record->snapshot = NULL;
}

static struct short_text explain_end(struct link *link)
{
    const char *words = feed_last_words(&link->feed), *own_words = text_after(words, "ssh: ");
    int status = link->feed.exit_status;
    /* The loader gives the shell's status for a library that is missing. */
    bool is_missing = (status == EXIT_NOT_FOUND && !strstr(words, "librar")) ||
                      strstr(words, "ergtop: Command not found");
    if (is_missing && !link->links->options->remote_ergtop)
        return short_text("ergtop was not found there; say where it is with --remote-ergtop");
    /* What a shell said in greeting is no cause, but a closed account says why in the same way. */
    if (link->feed.complaint.length || (*words && status <= EXIT_FAILURE))
        return short_text("%.255s", own_words ? own_words : words);
    if (status > 0 && status != EXIT_OF_SSH)
        return short_text("ergtop ended there with status %d", status);
    return short_text("the connection has ended");
}

static void mark_down(struct link *link, const char *cause)
{
    struct links *links = link->links;
    feed_stop(&link->feed);
    if (link->feed.exit_status == EXIT_USAGE && links->options->command_lines &&
        !link->omits_command_lines) {
        link->omits_command_lines = true;
        return;
    }
    if (link->has_sample && links->now_ns - link->started_ns > LONGEST_PAUSE_NS)
        link->pause_ns = 0;
    link->pause_ns = min_ns(max_ns(2 * link->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
    link->retry_ns = links->now_ns + link->pause_ns;
    fleet_set_state(links->view->fleet, link->host, HOST_DOWN, cause);
}

static void start(struct link *link)
{
    link->links->starts_left--;
    link->has_sample = false;
    link->slow_since_ns = 0;
    link->started_ns = link->sampled_ns = link->links->now_ns;
    if (link->host->state == HOST_WAITING && link->links->interval_ns >= SLOW_FIRST_NS)
        fleet_set_state(link->links->view->fleet, link->host, HOST_WAITING,
                        TEXT("its first sample takes %.0f s", link->links->view->interval_s));
    if (!feed_start(&link->feed, run_ssh, link))
        mark_down(link, feed_last_words(&link->feed));
}

static int64_t overdue_ns(const struct link *link)
{
    return link->links->now_ns - link->sampled_ns - link->links->interval_ns;
}

/* A host that is down stays so while it is tried again. */
static void check_silence(struct link *link)
{
    int64_t now_ns = link->links->now_ns;
    if (overdue_ns(link) < (link->has_sample ? SLOW_NS : SLOW_FIRST_NS)) {
        link->slow_since_ns = 0;
        return;
    }
    if (!link->slow_since_ns)
        link->slow_since_ns = now_ns;
    struct short_text remark = short_text("no %ssample for %.0f s", link->has_sample ? "new " : "",
                                          seconds_of(now_ns - link->sampled_ns));
    if (now_ns - link->slow_since_ns > HUNG_NS + (link->has_sample ? 0 : START_PATIENCE_NS))
        mark_down(link, remark.text);
    else if (link->host->state != HOST_DOWN)
        fleet_set_state(link->links->view->fleet, link->host, HOST_SLOW, remark.text);
}

static void serve(struct link *link)
{
    if (!link->feed.pid) {
        if (link->links->starts_left > 0 && link->links->now_ns >= link->retry_ns)
            start(link);
    } else if (feed_read(&link->feed)) {
        check_silence(link);
    } else {
        mark_down(link, explain_end(link).text);
    }
}

static bool is_awaited(const struct link *link)
{
    return link->host->state != HOST_DOWN && !link->host->sample &&
           (!link->feed.pid || overdue_ns(link) < LEFT_OUT_NS);
}

/* Gives whether there is more to do at once. It stops early, so that keys are answered. */
static bool serve_links(struct links *links)
{
    int64_t deadline_ns = links->now_ns + LONGEST_UPDATE_NS;
    bool has_work = false;
    for (size_t i = 0; i < links->count; i++) {
        struct link *link = &links->items[links->turn];
        if (links->unserved_count || link->feed.is_behind) {
            if ((links->now_ns = clock_monotonic_ns()) > deadline_ns)
                return true;
            serve(link);
        }
        links->unserved_count -= links->unserved_count > 0;
        links->turn = (links->turn + 1) % links->count;
        has_work |= link->feed.is_behind;
    }
    return has_work;
}

static void update(struct channel *channel, struct view *view)
{
    struct links *links = (struct links *)channel;
    links->now_ns = clock_monotonic_ns();
    bool is_tick = links->now_ns >= links->tick_ns;
    if (is_tick) {
        links->tick_ns = links->now_ns + min_ns(TICK_NS, max_ns(links->interval_ns, TICK_NS / 4));
        links->starts_left = MOST_STARTS_IN_TICK;
        links->unserved_count = links->count;
    }
    bool has_work = serve_links(links);
    channel->due_ns = has_work ? links->now_ns + CATCH_UP_NS : links->tick_ns;
    channel->is_unchanged = !is_tick || !fleet_publish(view);
    size_t answered = 0;
    while (answered < links->count && !is_awaited(&links->items[answered]))
        answered++;
    view->fleet->is_settled |= answered == links->count;
}

/* Each host takes two descriptors. */
static void allow_many_files(void)
{
    struct rlimit limit;
    rlim_t wanted = 2 * MOST_NAMED_HOSTS + 64;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return;
    limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int hosts_run_over_ssh(struct view *view, const struct options *options)
{
    struct fleet *fleet = view->fleet;
    int status = host_names_add(fleet, options->hosts);
    if (status)
        return status;
    struct links links = {
        {update, .ready_fd = -1}, options, view, .interval_ns = ns_of(view->interval_s)};
    links.items = arena_alloc(&fleet->arena, fleet->hosts.count * sizeof *links.items);
    if (!reader_open_lines(&links.reader, "ergtop pipe") || !links.items) {
        reader_close(&links.reader);
        return FAIL_WITH("%s", strerror(ENOMEM));
    }
    ARRAY_EACH(struct host *const, host, &fleet->hosts) {
        struct link *link = &links.items[links.count++];
        *link = (struct link){
            {&links.reader, receive, link, .most_bytes = MOST_SAMPLE_BYTES}, &links, .host = *host};
    }
    allow_many_files();
    status = hosts_show(view, &links.channel, options);
    for (size_t i = 0; i < links.count; i++)
        feed_release(&links.items[i].feed);
    reader_close(&links.reader);
    return status;
}
