#include "sources/variorum/link.h"

#include <errno.h>
#include <string.h>

#include "base/duration.h"
#include "base/parse.h"
#include "base/text.h"
#include "sources/variorum/protocol.h"

/* Less than any sample's patience, as a CPU's own readings wait with it. */
static const int64_t SAMPLE_PATIENCE_NS = 150 * NS_PER_MS;
/* The devices of one sample share an answer. */
static const int64_t SHARED_NS = 50 * NS_PER_MS;
static const int64_t SHORTEST_PERIOD_NS = 100 * NS_PER_MS;
static const int64_t LONGEST_PERIOD_NS = 900 * NS_PER_MS;
static const int64_t LATE_NS = 500 * NS_PER_MS;
static const int64_t HUNG_NS = 10 * NS_PER_S;
static const int64_t FIRST_BACK_OFF_NS = 5 * NS_PER_S;
static const int64_t LONGEST_BACK_OFF_NS = 600 * NS_PER_S;
/* Each call sets the library up afresh, so it is kept to a tenth of the time. */
enum {
    CALLS_PER_PERIOD = 10
};

static int64_t now_of(const struct variorum_link *link)
{
    return link->os->now_ns(link->os);
}

static void fail(struct variorum_link *link, const char *what, const char *remedy)
{
    text_format(link->cause, sizeof link->cause, "Variorum %s", what);
    link->remedy = remedy;
}

void link_close(struct variorum_link *link)
{
    if (link->is_open)
        helper_stop(link->handle);
    link->is_open = false;
    link->is_asking = false;
}

static void lose_helper(struct variorum_link *link, const char *what, const char *remedy)
{
    fail(link, what, remedy);
    link_close(link);
    link->back_off_ns =
        min_ns(max_ns(2 * link->back_off_ns, FIRST_BACK_OFF_NS), LONGEST_BACK_OFF_NS);
    link->retry_ns = now_of(link) + link->back_off_ns;
}

bool link_gpus_hold_cpus(const struct variorum_link *link)
{
    return link->has_amd_apu && !text_equal(link->vendor, "10de");
}

static void take_power(struct variorum_link *link, const char *text)
{
    uint64_t end_ns, call_ns;
    struct variorum_reply reply;
    if (!scan_u64(&text, &end_ns) || !scan_u64(&text, &call_ns) || !variorum_parse(text, &reply)) {
        fail(link, "gave a reply that is not in the form of 0.6 to 0.8", NULL);
        return;
    }
    figures_update(&link->figures, &reply, link_gpus_hold_cpus(link));
    link->figures_ns = (int64_t)end_ns;
    link->call_ns = call_ns < (uint64_t)HUNG_NS ? (int64_t)call_ns : HUNG_NS;
    *link->cause = '\0';
}

static void take_message(struct variorum_link *link, const char *message)
{
    const char *rest = text_after(message, SAYS_VENDOR);
    if (rest) {
        text_copy(link->vendor, sizeof link->vendor, rest);
        return;
    }
    if (text_equal(message, SAYS_MEANS)) {
        link->cpus_give_means = true;
        return;
    }
    link->is_asking = false;
    if (text_after(message, SAYS_POWER)) {
        take_power(link, text_after(message, SAYS_POWER));
    } else if (text_after(message, SAYS_FAILED)) {
        fail(link, text_after(message, SAYS_FAILED),
             "on Intel it needs root or msr-safe; else check that it was built for this machine");
    } else if (text_after(message, SAYS_UNUSABLE)) {
        lose_helper(link, text_after(message, SAYS_UNUSABLE),
                    "put the folder of Variorum 0.6 to 0.8's libvariorum.so in LD_LIBRARY_PATH");
        link->is_hopeless = true;
    } else {
        rest = text_after(message, SAYS_ENDED);
        lose_helper(link, rest ? rest : "is read by a helper of another version", NULL);
    }
}

static void collect(struct variorum_link *link, int64_t patience_ns)
{
    char message[MESSAGE_MAX];
    while (link->is_asking) {
        int length = helper_hear(link->handle, message, sizeof message - 1, patience_ns);
        if (length == -EAGAIN)
            break;
        if (length < 0) {
            lose_helper(link, "lost its helper process", NULL);
            return;
        }
        message[length] = '\0';
        take_message(link, message);
    }
    if (!link->is_asking)
        return;
    int64_t waited_ns = now_of(link) - link->asked_ns;
    if (waited_ns >= HUNG_NS)
        lose_helper(link, "did not answer in 10 s, and was stopped", NULL);
    else if (patience_ns || waited_ns > max_ns(LATE_NS, 3 * link->call_ns))
        fail(link, "has not answered in time", NULL);
}

static void ask(struct variorum_link *link)
{
    helper_ask(link->handle);
    link->is_asking = true;
    link->asked_ns = now_of(link);
}

bool link_wants_helper(const struct variorum_link *link)
{
    return !link->is_open && !link->is_hopeless && now_of(link) >= link->retry_ns;
}

static const char *remedy_for_start(int error)
{
    if (error == -EPERM)
        return "with capabilities, install ergtop where root alone can change it";
    return error == -ENOENT ? "put " VARIORUM_HELPER " beside ergtop and libergtop.so" : NULL;
}

void link_take_helper(struct variorum_link *link, int handle_or_error, int64_t patience_ns)
{
    if (handle_or_error >= 0) {
        link->is_open = true;
        link->handle = handle_or_error;
        ask(link);
        collect(link, patience_ns);
        return;
    }
    char what[CAUSE_MAX] = "is not loaded for a saved or a simulated machine, or on a Mac";
    link->is_hopeless = handle_or_error == -ENOTSUP;
    if (!link->is_hopeless)
        text_format(what, sizeof what, "needs " VARIORUM_HELPER ", which did not start: %s",
                    strerror(-handle_or_error));
    lose_helper(link, what, remedy_for_start(handle_or_error));
}

int64_t link_period_ns(const struct variorum_link *link)
{
    return min_ns(max_ns(CALLS_PER_PERIOD * link->call_ns, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
}

void link_refresh(struct variorum_link *link, bool for_sample)
{
    collect(link, 0);
    int64_t since_ns =
        now_of(link) - (for_sample ? max_ns(link->asked_ns, link->figures_ns) : link->asked_ns);
    bool was_asking = link->is_asking;
    if (link->is_open && !was_asking && since_ns >= (for_sample ? SHARED_NS : link_period_ns(link)))
        ask(link);
    /* A slow library's answer is used one read late, and a late one is waited for only once. */
    bool is_late = was_asking && *link->cause;
    if (for_sample && !is_late && link->call_ns < SAMPLE_PATIENCE_NS / 2)
        collect(link, SAMPLE_PATIENCE_NS);
}
