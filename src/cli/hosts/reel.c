#include "cli/hosts/reel.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "formats/read/cursor.h"
#include "formats/write/jsonl.h"

static const char UNNAMED[] = "(unnamed)";
static const double OVERDUE_S = 2;

static struct reel_host *find_host(struct reel *reel, const char *name)
{
    struct arena *arena = &reel->fleet.arena;
    struct reel_host *host = index_get(&reel->hosts_by_name, arena, name, sizeof *host);
    if (!host || host->host)
        return host;
    host->host = fleet_host(&reel->fleet, name);
    reel->named_host_count += name != UNNAMED;
    return host->host && ARENA_APPEND(arena, &reel->hosts, &host) ? host : NULL;
}

static struct lane *find_lane(struct reel *reel, const struct erg_snapshot *sample,
                              double interval_s)
{
    struct arena *arena = &reel->fleet.arena;
    const char *name = values_text(&sample->values, METRIC_HOST);
    if (!name || !*name)
        name = *reel->recording_host ? reel->recording_host : UNNAMED;
    struct short_text key = short_text("%" PRIu64 " %.400s", reel->recording_count, name);
    struct reel_host *host = find_host(reel, name);
    if (!host)
        return NULL;
    host->grown_ns = clock_monotonic_ns();
    host->overdue_ns =
        host->grown_ns + ns_of(1.5 * fmax(interval_s, reel->mean_interval_s) + OVERDUE_S);
    reel->overdue_ns = max_ns(reel->overdue_ns, host->overdue_ns);
    struct lane *lane = index_find(&reel->lanes_by_key, key.text);
    if (lane)
        return lane;
    lane = index_add(&reel->lanes_by_key, arena, key.text, sizeof *lane);
    if (!lane || !ARENA_APPEND(arena, &host->lanes, &lane))
        return NULL;
    ARRAY_EACH(const struct erg_device, device, &sample->devices)
        lane->devices_hash += text_hash(device->id ? device->id : "");
    return lane;
}

static void keep_totals(struct reel *reel, struct lane *lane, const struct erg_snapshot *sample)
{
    lane->totals.count = 0;
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        double energy_j = values_number(&device->values, METRIC_ENERGY);
        if (device->id && energy_j > 0 && values_flag(&device->values, METRIC_IN_TOTAL) &&
            !ARENA_APPEND(&reel->fleet.arena, &lane->totals,
                          &(struct device_energy){text_hash(device->id), energy_j}))
            reel->copy.error = -ENOMEM;
    }
}

static void add_frame(struct reel *reel, const struct erg_snapshot *sample)
{
    double time_s = cursor_time_s(sample), interval_s = seconds_if_known(sample->interval_ns);
    if (isnan(time_s))
        return;
    interval_s = interval_s > 0 ? interval_s : 1;
    struct frame frame = {ns_of(fmin(time_s, LATEST_MONOTONIC_S)), ns_of(fmin(interval_s, 1e6)),
                          reel->size_bytes};
    struct lane *lane = find_lane(reel, sample, seconds_of(frame.interval_ns));
    struct frame *added =
        lane ? ARRAY_INSERT(&lane->frames, ARRAY_LOWER_BOUND(&lane->frames, &frame, order_i64s))
             : NULL;
    if (!added) {
        reel->copy.error = -ENOMEM;
        return;
    }
    *added = frame;
    if (added == &lane->frames.items[lane->frames.count - 1])
        keep_totals(reel, lane, sample);
    reel->first_ns = reel->frame_count++ ? min_ns(reel->first_ns, frame.time_ns) : frame.time_ns;
    reel->last_ns = max_ns(reel->last_ns, frame.time_ns);
    reel->mean_interval_s +=
        (seconds_of(frame.interval_ns) - reel->mean_interval_s) / (double)reel->frame_count;
    reel->has_dates |= sample->wall_ns != NO_TIME;
}

/* At its own offset, as a reader may be moving about in the file. */
static void store(struct reel *reel, const struct buffer *line)
{
    reel->copy.error = line->failed ? -ENOMEM : 0;
    for (size_t done = 0; done < line->length && !reel->copy.error;) {
        ssize_t length =
            pwrite(reel->copy.fd, line->bytes + done, line->length - done, reel->size_bytes);
        if (length < 0) {
            reel->copy.error = -errno;
            return;
        }
        done += (size_t)length;
        reel->size_bytes += length;
    }
}

void reel_end_recording(void *context)
{
    struct reel *reel = context;
    reel->recording_count++;
    *reel->recording_host = '\0';
}

void reel_add(void *context, struct record *record)
{
    struct reel *reel = context;
    if (record->type == RECORD_START || record->type == RECORD_END)
        reel_end_recording(reel);
    if (record->type == RECORD_START && record->header.host)
        text_copy(reel->recording_host, sizeof reel->recording_host, record->header.host);
    if (record->type != RECORD_SAMPLE || reel->copy.error)
        return;
    add_frame(reel, record->snapshot);
    jsonl_add_record(&reel->copy.text, record);
    if (!reel->copy.error)
        store(reel, &reel->copy.text);
    buffer_clear(&reel->copy.text);
}

int reel_finish(struct reel *reel, int status)
{
    ARRAY_EACH(struct reel_host *const, host, &reel->hosts) {
        ARRAY_EACH(struct lane *const, lane, &(*host)->lanes)
            free((*lane)->frames.items);
    }
    index_release(&reel->hosts_by_name);
    index_release(&reel->lanes_by_key);
    fleet_release(&reel->fleet);
    return out_file_finish(&reel->copy, status);
}
