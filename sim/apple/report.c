/* IOReport. A channel's dictionary is opaque, but for one that the caller has made. */
#include <string.h>

#include "base/duration.h"
#include "sim/apple/stand_in.h"
#include "sources/apple/energy.h"

static struct object *new_channel(struct sim_channel *channel)
{
    struct object *object = object_new(OBJECT_DICTIONARY);
    if (object)
        object->channel = channel;
    return object;
}

static struct object *new_set(struct object *channels)
{
    return object_add_member(object_new(OBJECT_DICTIONARY), "IOReportChannels", channels);
}

static const struct object *channels_of(cf_ref set)
{
    return object_of(object_member(object_of(set, OBJECT_DICTIONARY), "IOReportChannels"),
                     OBJECT_ARRAY);
}

static const char *text_of(cf_ref string)
{
    return buffer_text(&object_of(string, OBJECT_STRING)->bytes);
}

static bool is_listed(const struct sim_channel *channel, cf_ref group, cf_ref subgroup)
{
    return text_equal(channel->group, text_of(group)) && !text_equal(channel->group, CLPC_GROUP) &&
           (!subgroup || text_equal(channel->subgroup, text_of(subgroup)));
}

cf_ref sim_IOReportCopyChannelsInGroup(cf_ref group, cf_ref subgroup, uint64_t a, uint64_t b,
                                       uint64_t c)
{
    stand_in_require(!a && !b && !c, "arguments that are not known to work");
    const struct sim_apple *apple = stand_in_enter();
    struct object *channels = stand_in_fails() ? NULL : object_new(OBJECT_ARRAY);
    for (size_t i = 0; channels && i < apple->channels.count; i++) {
        if (is_listed(apple->channels.items[i], group, subgroup))
            channels = object_add(channels, new_channel(apple->channels.items[i]));
    }
    return stand_in_leave_with(new_set(channels));
}

static bool has_text(const struct object *request, const char *key, const char *text)
{
    return text_equal(text_of(object_member(request, key)), text);
}

static int64_t number_of(cf_ref number)
{
    return object_of(number, OBJECT_NUMBER)->number;
}

/* Checks a request key by key. The driver leaves out an id that it does not know. */
static struct sim_channel *find_unlisted(const struct sim_apple *apple,
                                         const struct object *request)
{
    const struct sim_entry *driver = sim_apple_service(apple, CLPC_CLASS);
    const struct object *legend = object_of(object_member(request, "LegendChannel"), OBJECT_ARRAY);
    const struct object *info =
        object_of(object_member(request, "IOReportChannelInfo"), OBJECT_DICTIONARY);
    stand_in_require(driver && request->is_mutable && legend->items.count == 3 &&
                         number_of(object_member(request, "DriverID")) == (int64_t)driver->id &&
                         has_text(request, "DriverName", "AppleCLPC") &&
                         has_text(request, "IOReportGroupName", "CLPC") &&
                         has_text(request, "IOReportSubGroupName", "Energy Counters") &&
                         number_of(object_member(info, "IOReportChannelUnit")) ==
                             0x0300007600000000 &&
                         number_of(legend->items.items[1]) == 0x100020001,
                     "a wrong request for a channel of the CLPC");
    struct sim_channel *channel =
        sim_apple_channel(apple, CLPC_GROUP, text_of(legend->items.items[2]));
    uint64_t id = (uint64_t)number_of(legend->items.items[0]);
    return channel && (!channel->id || channel->id == id) ? channel : NULL;
}

static struct object *new_subscribed(const struct sim_apple *apple, const struct object *wanted)
{
    struct object *channels = object_new(OBJECT_ARRAY);
    bool is_refused = false;
    ARRAY_EACH(struct object *const, item, &wanted->items) {
        struct sim_channel *channel = object_of(*item, OBJECT_DICTIONARY)->channel;
        is_refused |= (*item)->is_spoilt;
        if (!channel && !is_refused)
            channel = find_unlisted(apple, *item);
        if (!channel)
            continue;
        is_refused |= text_equal(channel->group, apple->refused_group);
        channel->subscription_count++;
        channels = object_add(channels, new_channel(channel));
    }
    if (channels && channels->items.count && !is_refused)
        return new_set(channels);
    object_release(channels);
    return NULL;
}

cf_ref sim_IOReportCreateSubscription(void *a, cf_ref wanted, cf_ref *subscribed, uint64_t b,
                                      cf_ref c)
{
    struct sim_apple *apple = stand_in_enter();
    const struct object *set = object_of(wanted, OBJECT_DICTIONARY);
    stand_in_require(!a && !b && !c && set->is_mutable, "arguments that are not known to work");
    struct object *granted =
        stand_in_fails() || set->is_spoilt ? NULL : new_subscribed(apple, channels_of(wanted));
    struct object *subscription = granted ? object_new(OBJECT_SUBSCRIPTION) : NULL;
    if (subscription) {
        subscription->apple = apple;
        *subscribed = granted;
    } else {
        object_release(granted);
    }
    return stand_in_leave_with(subscription);
}

static void publish_if_due(struct sim_apple *apple)
{
    if (!apple->publication_ns)
        return;
    int64_t before_ns = apple->sampled_ns;
    apple->sampled_ns = apple->sim->now_ns;
    while (apple->publication_ns <= apple->sim->now_ns) {
        int64_t period_ns = apple->publication_period_ns;
        if (apple->other_period_ns) {
            apple->publication_period_ns = apple->other_period_ns;
            apple->other_period_ns = period_ns;
        }
        apple->published_ns = apple->publication_ns;
        apple->publication_ns += apple->publication_period_ns;
    }
    /* What was drawn since the last sample is taken to have been drawn evenly. */
    double share =
        (double)(apple->published_ns - before_ns) / (double)(apple->sim->now_ns - before_ns);
    ARRAY_EACH(struct sim_channel *const, each, &apple->channels) {
        struct sim_channel *channel = *each;
        double count = sim_number_now(apple, &channel->count);
        if (apple->published_ns > before_ns)
            channel->published = channel->sampled + share * (count - channel->sampled);
        channel->sampled = count;
    }
}

static void add_count(struct object *sample, double count)
{
    int64_t whole = fabs(count) < 0x1p63 ? (int64_t)floor(count + 1e-3) : REPORT_INVALID;
    buffer_add_bytes(&sample->bytes, &whole, sizeof whole);
}

static struct object *if_whole(struct object *sample)
{
    if (!sample || !sample->bytes.failed)
        return sample;
    object_release(sample);
    return NULL;
}

/* An IOReportElement, with nothing but its stamp. */
static struct object *add_stamp(struct object *sample, int64_t time_ns)
{
    uint64_t element[8] = {[3] = (uint64_t)(seconds_of(time_ns) * SIM_APPLE_TICKS_PER_S)};
    return object_add_member(sample, "RawElements",
                             object_new_bytes(OBJECT_DATA, element, sizeof element));
}

static struct object *new_sample(const struct sim_apple *apple, struct sim_channel *channel)
{
    struct object *sample = new_channel(channel);
    bool is_frozen = apple->publication_ns && text_equal(channel->unit, "mJ");
    channel->sample_count++;
    if (sample && !channel->states.count)
        add_count(sample, is_frozen ? channel->published : sim_number_now(apple, &channel->count));
    for (size_t i = 0; sample && i < channel->states.count; i++)
        add_count(sample, sim_number_now(apple, &channel->states.items[i].ticks));
    if (!channel->states.count && !apple->lacks_stamps)
        sample = add_stamp(sample, is_frozen ? apple->published_ns : apple->sim->now_ns);
    return if_whole(sample);
}

/* A sample's order is not that of the list. */
cf_ref sim_IOReportCreateSamples(cf_ref subscription, cf_ref channels, cf_ref a)
{
    stand_in_require(!a, "arguments that are not known to work");
    stand_in_enter();
    struct sim_apple *apple = object_of(subscription, OBJECT_SUBSCRIPTION)->apple;
    const struct object *wanted = channels_of(channels);
    struct object *samples = stand_in_fails() ? NULL : object_new(OBJECT_ARRAY);
    sim_apple_lock(apple);
    publish_if_due(apple);
    for (size_t i = wanted->items.count; samples && i--;) {
        stand_in_require(wanted->items.items[i]->channel, "a channel that was not subscribed");
        samples = object_add(samples, new_sample(apple, wanted->items.items[i]->channel));
    }
    sim_apple_unlock(apple);
    return stand_in_leave_with(new_set(samples));
}

static int64_t count_at(const struct object *sample, size_t index)
{
    int64_t count;
    stand_in_require(index < sample->bytes.length / sizeof count, "a count that no sample has");
    memcpy(&count, sample->bytes.bytes + index * sizeof count, sizeof count);
    return count;
}

static struct object *new_gain(const struct object *older, const struct object *newer)
{
    stand_in_require(older->channel == newer->channel, "samples of two subscriptions");
    struct object *gain = new_channel(newer->channel);
    for (size_t i = 0; gain && i < newer->bytes.length / sizeof(int64_t); i++) {
        int64_t count = (int64_t)((uint64_t)count_at(newer, i) - (uint64_t)count_at(older, i));
        buffer_add_bytes(&gain->bytes, &count, sizeof count);
    }
    return if_whole(gain);
}

cf_ref sim_IOReportCreateSamplesDelta(cf_ref older, cf_ref newer, cf_ref a)
{
    stand_in_enter();
    const struct object *before = channels_of(older), *after = channels_of(newer);
    stand_in_require(!a && before->items.count == after->items.count, "samples that differ");
    struct object *gains = stand_in_fails() ? NULL : object_new(OBJECT_ARRAY);
    for (size_t i = 0; gains && i < after->items.count; i++)
        gains = object_add(gains, new_gain(before->items.items[i], after->items.items[i]));
    return stand_in_leave_with(new_set(gains));
}

/* The channel holds the text, which its caller only borrows. */
static cf_ref lend_text(cf_ref channel, const char *text)
{
    stand_in_enter();
    struct object *string = stand_in_fails() || !*text ? NULL : object_new_text(text);
    bool is_held = object_hold(object_of(channel, OBJECT_DICTIONARY), string);
    object_release(string);
    return stand_in_leave_with(is_held ? string : NULL);
}

static const struct sim_channel *channel_of(cf_ref ref)
{
    const struct sim_channel *channel = object_of(ref, OBJECT_DICTIONARY)->channel;
    stand_in_require(channel, "a dictionary that is no channel");
    return channel;
}

cf_ref sim_IOReportChannelGetChannelName(cf_ref channel)
{
    const struct object *object = object_of(channel, OBJECT_DICTIONARY);
    if (object->channel)
        return lend_text(channel, object->channel->name);
    const struct object *legend = object_member(object, "LegendChannel");
    return legend && legend->items.count == 3 ? legend->items.items[2] : NULL;
}

cf_ref sim_IOReportChannelGetSubGroup(cf_ref channel)
{
    return lend_text(channel, channel_of(channel)->subgroup);
}

/* A real one may be padded too. */
cf_ref sim_IOReportChannelGetUnitLabel(cf_ref channel)
{
    char padded[OS_NAME_MAX] = " ";
    text_copy(padded + 1, sizeof padded - 1, channel_of(channel)->unit);
    return lend_text(channel, padded);
}

int32_t sim_IOReportChannelGetFormat(cf_ref channel)
{
    return channel_of(channel)->states.count ? 2 : 1;
}

int64_t sim_IOReportSimpleGetIntegerValue(cf_ref channel, int32_t index)
{
    if (channel_of(channel)->states.count || stand_in_fails())
        return INT64_MIN;
    return count_at(channel, (size_t)index);
}

int32_t sim_IOReportStateGetCount(cf_ref channel)
{
    return (int32_t)channel_of(channel)->states.count;
}

cf_ref sim_IOReportStateGetNameForIndex(cf_ref channel, int32_t index)
{
    stand_in_require(index >= 0 && index < sim_IOReportStateGetCount(channel), "no such state");
    return lend_text(channel, channel_of(channel)->states.items[index].name);
}

int64_t sim_IOReportStateGetResidency(cf_ref channel, int32_t index)
{
    stand_in_require(index >= 0 && index < sim_IOReportStateGetCount(channel), "no such state");
    return stand_in_fails() ? INT64_MIN : count_at(channel, (size_t)index);
}
