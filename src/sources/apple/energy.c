#include "sources/apple/energy.h"

#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "sources/apple/registry.h"

static const double MOST_WATTS = 500;
static const int64_t LONGEST_STILLNESS_NS = 40 * NS_PER_MS;
/* An idle CPU alone can take longer than that to draw the millijoule that it counts in. */
static const int64_t LONGEST_LONE_STILLNESS_NS = 400 * NS_PER_MS;
/* Batches have been seen 0.4 s apart, so they too move at each of reads that are further apart. */
static const int64_t LONGEST_BEAT_NS = 250 * NS_PER_MS;
/* Batches come up to 2.1 s apart, and a small one may follow another within 30 ms. */
static const int64_t LONGEST_BATCH_NS = 2400 * NS_PER_MS;
static const int64_t SHORTEST_BATCH_NS = 50 * NS_PER_MS;
/* Frozen counters look fresh for a while after they have caught up. */
static const int64_t BATCH_TRIAL_NS = 5 * NS_PER_S;
/* Counters that have kept up with every read for this long are live again. */
static const int64_t BATCH_MEMORY_NS = 60 * NS_PER_S;
enum {
    BEATS_FOR_TRUST = 4,
    FIRST_FROZEN_MACOS = 27,
    /* Of an IOReportElement. */
    ELEMENT_BYTES = 64,
    ELEMENT_STAMP = 24
};

static const struct {
    char channel[12];
    char domain[8];
    int part;
} PARTS[CHIP_PART_COUNT] = {
    [CHIP_CPU] = {"CPU Energy", "core", PART_MAIN},
    [CHIP_DRAM] = {"DRAM", "dram", PART_MAIN + 1},
    [CHIP_DCS] = {"DCS", "dcs", PART_DETAIL},
    [CHIP_ANE] = {"ANE", "ane", PART_MAIN},
    [CHIP_GPU] = {"GPU Energy", "gpu", PART_MAIN},
    [CHIP_GPU_REPEATED] = {"GPU", "gpu", PART_MAIN},
    [CHIP_GPU_SRAM] = {"GPU SRAM", "sram", PART_DETAIL},
};

/* Hundreds of channels overlap these, so only a die's number may stand around the name. */
static enum chip_part part_of_channel(const char *name)
{
    static const char numbering[] = "0123456789_";
    const char *die = text_after(name, "DIE_");
    name = die ? die + strspn(die, numbering) : name;
    enum chip_part part = 0;
    for (const char *rest; part < CHIP_PART_COUNT; part++) {
        if ((rest = text_after(name, PARTS[part].channel)) && !rest[strspn(rest, numbering)])
            break;
    }
    return part;
}

static bool is_wanted(const char *name)
{
    return part_of_channel(name) < CHIP_PART_COUNT;
}

static void open_group(struct energy_group *group, struct report report)
{
    group->report = report;
    group->ticks_per_s = sysctl_number(report.library, "hw.tbfrequency");
    struct report_channels channels = report_list(report.library, report.wanted);
    for (long i = 0; i < channels.count; i++) {
        enum chip_part part = part_of_channel(report_channel_at(&channels, i).name.text);
        if (part < CHIP_PART_COUNT)
            group->channel_counts[part]++;
    }
}

bool chip_energy_lists(const struct chip_energy *energy, enum chip_part part)
{
    for (enum energy_group_id id = 0; id < GROUP_COUNT; id++) {
        if (energy->groups[id].channel_counts[part])
            return true;
    }
    return false;
}

/* A first catch-up cannot be told from a true reading, so on later systems trust is earned. */
static bool predates_freeze(const struct apple_library *library)
{
    struct os_name version = sysctl_text(library, "kern.osproductversion");
    const char *cursor = version.text;
    uint64_t major;
    return scan_u64(&cursor, &major) && major < FIRST_FROZEN_MACOS;
}

void chip_energy_open(struct chip_energy *energy, const struct apple_library *library)
{
    struct energy_group *groups = energy->groups;
    *energy = (struct chip_energy){.mutex = PTHREAD_MUTEX_INITIALIZER};
    open_group(&groups[GROUP_CLPC], clpc_open(library));
    open_group(&groups[GROUP_MODEL], report_open(library, "Energy Model", NULL, is_wanted));
    if (!chip_energy_lists(energy, CHIP_ANE) || !chip_energy_lists(energy, CHIP_DRAM))
        open_group(&groups[GROUP_PMP], report_open(library, "PMP", "Energy Counters", is_wanted));
    groups[GROUP_CLPC].pulse.is_alive = true;
    groups[GROUP_MODEL].pulse.is_alive = predates_freeze(library);
    groups[GROUP_PMP].pulse.is_alive = groups[GROUP_MODEL].pulse.is_alive;
}

void chip_energy_close(struct chip_energy *energy)
{
    for (enum energy_group_id id = 0; id < GROUP_COUNT; id++)
        report_close(&energy->groups[id].report);
    pthread_mutex_destroy(&energy->mutex);
}

/* Units differ within a group. */
static bool read_nanojoules(const struct apple_library *library, cf_ref channel, uint64_t *count)
{
    struct os_name unit = cf_text(library, library->IOReportChannelGetUnitLabel(channel));
    uint64_t factor = text_equal(unit.text, "nJ");
    if (text_equal(unit.text, "uJ"))
        factor = 1000;
    if (text_equal(unit.text, "mJ"))
        factor = 1000000;
    int64_t value = library->IOReportSimpleGetIntegerValue(channel, 0);
    *count = (uint64_t)value * factor;
    return factor && value >= 0;
}

/* When the driver last wrote the count, in ticks of the uptime; NaN if it does not say. */
static double read_stamp(const struct apple_library *library, cf_ref channel)
{
    size_t length;
    const uint8_t *element = cf_bytes(library, cf_member(library, channel, "RawElements"), &length);
    return length == ELEMENT_BYTES ? (double)load_little_endian(element, ELEMENT_STAMP, 8) : NAN;
}

/* One die's count would pass for the whole chip's, so a part is read wholly or not at all. */
static void add_up_parts(struct energy_group *group, cf_ref sample)
{
    const struct apple_library *library = group->report.library;
    struct report_channels channels = report_list(library, sample);
    unsigned listed[CHIP_PART_COUNT] = {0}, read[CHIP_PART_COUNT] = {0};
    memset(group->nanojoules, 0, sizeof group->nanojoules);
    group->published_s = group->first_published_s = NAN;
    for (long i = 0; i < channels.count; i++) {
        struct report_channel channel = report_channel_at(&channels, i);
        enum chip_part part = part_of_channel(channel.name.text);
        uint64_t count;
        if (part == CHIP_PART_COUNT)
            continue;
        listed[part]++;
        read[part] += read_nanojoules(library, channel.ref, &count);
        group->nanojoules[part] += count;
        double stamp_s =
            part <= CHIP_DRAM ? read_stamp(library, channel.ref) / group->ticks_per_s : NAN;
        group->published_s = fmax(group->published_s, stamp_s);
        group->first_published_s = fmin(group->first_published_s, stamp_s);
    }
    for (enum chip_part part = 0; part < CHIP_PART_COUNT; part++) {
        if (listed[part] > group->channel_counts[part])
            group->channel_counts[part] = listed[part];
        /* These have drawn something since boot, unless the driver does not know the channel. */
        bool is_void = part <= CHIP_DCS && !group->nanojoules[part];
        group->is_read[part] = read[part] && read[part] == group->channel_counts[part] && !is_void;
    }
}

/* `count` is the sum over the witnesses. */
static void update_pulse(struct energy_group *group, uint64_t count, unsigned witness_count)
{
    struct pulse *pulse = &group->pulse;
    int64_t time_ns = group->time_ns;
    int64_t still_ns = time_ns - pulse->moved_ns;
    if (pulse->has_count && count == pulse->count) {
        if (still_ns >= (witness_count > 1 ? LONGEST_STILLNESS_NS : LONGEST_LONE_STILLNESS_NS)) {
            pulse->is_alive = false;
            pulse->beats = 0;
        }
        return;
    }
    /* A stamp that is not of the time since the last move is on another clock, and tells nothing.
     */
    double age_s = seconds_of(group->asked_ns) - group->published_s;
    bool is_stamped = pulse->has_count && age_s > -1 && age_s < seconds_of(still_ns);
    bool is_recent = is_stamped ? age_s < seconds_of(LONGEST_STILLNESS_NS)
                                : pulse->has_count && still_ns <= LONGEST_BEAT_NS;
    pulse->beats = is_recent ? pulse->beats + 1 : 0;
    pulse->is_alive &= is_recent || !is_stamped;
    pulse->is_alive |= pulse->beats >= BEATS_FOR_TRUST;
    pulse->has_count = true;
    pulse->count = count;
    pulse->moved_ns = time_ns;
}

/* Stamps are believed while they are recent, agree with each other, and move when the counts do. */
static void judge_stamps(struct energy_group *group, uint64_t count)
{
    struct batches *batches = &group->batches;
    double age_s = seconds_of(group->asked_ns) - group->published_s;
    double slack_s = seconds_of(LONGEST_STILLNESS_NS);
    bool moves_along = !group->pulse.has_count ||
                       (count != group->pulse.count) == (group->published_s != batches->stamp_s);
    bool is_sound = age_s > -slack_s && age_s < seconds_of(LONGEST_BATCH_NS) && moves_along &&
                    group->published_s - group->first_published_s < slack_s;
    batches->stamp_s = group->published_s;
    batches->lagged_ns = is_sound && age_s > slack_s ? group->time_ns : batches->lagged_ns;
    batches->doubt_ns = is_sound ? batches->doubt_ns : group->time_ns;
    batches->are_believed =
        batches->lagged_ns && group->time_ns - batches->lagged_ns < BATCH_MEMORY_NS &&
        (!batches->doubt_ns || group->time_ns - batches->doubt_ns > BATCH_TRIAL_NS);
}

static void date_counts(struct energy_group *group)
{
    bool is_batched = group->batches.are_believed;
    if (!is_batched && !group->pulse.is_alive) {
        group->dated.time_ns = 0;
        return;
    }
    if (is_batched && isnan(group->published_s))
        return;
    int64_t time_ns = is_batched ? ns_of(group->published_s) : group->time_ns;
    if (is_batched && group->dated.time_ns && time_ns - group->dated.time_ns < SHORTEST_BATCH_NS)
        return;
    group->dated.time_ns = time_ns;
    memcpy(group->dated.is_read, group->is_read, sizeof group->is_read);
    memcpy(group->dated.nanojoules, group->nanojoules, sizeof group->nanojoules);
}

/* Without a witness that it is known to have, nothing says that a group's zeros are true. */
static void take_pulse(struct energy_group *group)
{
    uint64_t count = 0;
    unsigned witness_count = 0;
    for (enum chip_part part = CHIP_CPU; part <= CHIP_DRAM; part++) {
        count += group->is_read[part] ? group->nanojoules[part] : 0;
        witness_count += group->is_read[part];
    }
    bool has_witness = group->channel_counts[CHIP_CPU] || group->channel_counts[CHIP_DRAM];
    for (enum chip_part part = 0; has_witness && !witness_count && part < CHIP_PART_COUNT; part++)
        group->is_read[part] &= part == CHIP_GPU;
    if (witness_count) {
        judge_stamps(group, count);
        update_pulse(group, count, witness_count);
    }
    date_counts(group);
}

static void sample_group(struct energy_group *group)
{
    const struct apple_library *library = group->report.library;
    if (!group->report.subscription)
        return;
    int64_t before_ns = group->asked_ns = library->os->reading_ns(library->os);
    cf_ref sample = report_new_sample(&group->report);
    group->time_ns = before_ns + (library->os->reading_ns(library->os) - before_ns) / 2;
    add_up_parts(group, sample);
    cf_release(library, sample);
    take_pulse(group);
}

static bool is_given(const struct energy_group *group, enum chip_part part)
{
    return group->is_read[part] && (part == CHIP_GPU || group->dated.is_read[part]);
}

/* Counts of two groups, or from both sides of a freeze, cannot be compared: hence the changes. */
static const struct energy_group *choose_group(struct chip_energy *energy, enum chip_part part)
{
    for (enum energy_group_id id = 0; id < GROUP_COUNT; id++) {
        const struct energy_group *group = &energy->groups[id];
        bool is_alive = group->pulse.is_alive || group->batches.are_believed || part == CHIP_GPU;
        if (!is_alive && energy->suppliers[part] == id + 1)
            energy->suppliers[part] = GROUP_COUNT + 1;
        if (!is_alive || !is_given(group, part))
            continue;
        energy->changes[part] += energy->suppliers[part] && energy->suppliers[part] != id + 1;
        energy->suppliers[part] = id + 1;
        return group;
    }
    return NULL;
}

static const char *explain_absence(const struct chip_energy *energy, enum chip_part part)
{
    for (enum energy_group_id id = 0; id < GROUP_COUNT; id++) {
        if (energy->groups[id].is_read[part])
            return "macOS keeps this energy counter frozen or moves it in batches, and no other is "
                   "known for this chip";
    }
    return chip_energy_lists(energy, part) ? "IOReport did not give this energy counter"
                                           : "IOReport lists no such energy counter";
}

static void put_part(struct chip_energy *energy, enum chip_part part, struct reading *reading)
{
    const struct energy_group *group = choose_group(energy, part);
    struct raw_energy raw = {.domain = PARTS[part].domain,
                             .part = PARTS[part].part,
                             .has_count = true,
                             .joules_per_count = 1e-9,
                             .traits = {.most_per_s = MOST_WATTS * 1e9, .may_stand_still = true}};
    reading->epoch += energy->changes[part];
    if (group) {
        raw.time_ns = part == CHIP_GPU ? group->time_ns : group->dated.time_ns;
        raw.count = part == CHIP_GPU ? group->nanojoules[part] : group->dated.nanojoules[part];
        raw.window_ns = part != CHIP_GPU && group->batches.are_believed ? LONGEST_BATCH_NS : 0;
        reading_put_energy(reading, &raw);
    } else if (raw.part != PART_DETAIL || chip_energy_lists(energy, part)) {
        reading_put_cause(reading, METRIC_DOMAIN_POWER, raw.domain, explain_absence(energy, part));
    }
}

void chip_energy_read(struct chip_energy *energy, enum chip_part first, enum chip_part last,
                      const struct read_request *request, struct reading *reading)
{
    pthread_mutex_lock(&energy->mutex);
    if (!energy->is_sampled || request->sample_ns > energy->sample_ns) {
        for (enum energy_group_id id = 0; id < GROUP_COUNT; id++)
            sample_group(&energy->groups[id]);
        energy->is_sampled = true;
        energy->sample_ns = request->sample_ns;
    }
    bool is_repeated_only =
        !chip_energy_lists(energy, CHIP_GPU) && chip_energy_lists(energy, CHIP_GPU_REPEATED);
    for (enum chip_part part = first; part <= last; part++) {
        if (part != (is_repeated_only ? CHIP_GPU : CHIP_GPU_REPEATED))
            put_part(energy, part, reading);
    }
    pthread_mutex_unlock(&energy->mutex);
}
