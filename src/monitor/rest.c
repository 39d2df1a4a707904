#include "monitor/rest.h"

#include <math.h>

#include "base/duration.h"

static const int64_t IDLE_BEFORE_REST_NS = 2 * NS_PER_S;
/* The kernel rounds the delay up to a whole second, and suspending takes time too. */
static const int64_t SUSPEND_MARGIN_NS = 2 * NS_PER_S;
/* If something else keeps the device awake, resting only loses readings: try less often. */
static const int64_t FIRST_BACKOFF_NS = 30 * NS_PER_S;
static const int64_t LONGEST_BACKOFF_NS = 240 * NS_PER_S;
static const double IDLE_BUSY_RATIO = 0.0005;
/* Our own reads power a GT up for a moment, so only a large share proves that others use it. */
static const double IDLE_AWAKE_RATIO = 0.5;

bool rest_is_due(const struct rest *rest, int64_t now_ns)
{
    return rest->resting && now_ns < rest->until_ns;
}

static bool is_in_use(const struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    if (fmax(values_get(values, METRIC_BUSY, NULL), values_highest(values, METRIC_ENGINE_BUSY)) >
        IDLE_BUSY_RATIO)
        return true;
    bool load_is_partial =
        device->busy_method == BUSY_UNMEASURED || device->busy_method == BUSY_FROM_VISIBLE_CLIENTS;
    return load_is_partial && device_awake_ratio(device) > IDLE_AWAKE_RATIO;
}

static void back_off(struct rest *rest, int64_t now_ns)
{
    rest->backoff_ns = min_ns(max_ns(rest->backoff_ns * 2, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    rest->not_before_ns = now_ns + rest->backoff_ns;
    rest->resting = false;
}

void rest_observe(struct rest *rest, const struct reading *reading, const struct erg_device *device,
                  int64_t now_ns)
{
    bool has_newcomer = reading->holder_count > rest->holder_count;
    if (reading->state == STATE_ASLEEP || !reading->sleep_delay_ns || has_newcomer ||
        is_in_use(device)) {
        *rest = (struct rest){.holder_count = reading->holder_count};
        return;
    }
    rest->holder_count = reading->holder_count;
    if (reading->state == STATE_RESTING)
        return;
    if (rest->resting)
        back_off(rest, now_ns);
    if (!rest->idle)
        rest->idle_since_ns = now_ns;
    rest->idle = true;

    if (now_ns - rest->idle_since_ns >= IDLE_BEFORE_REST_NS && now_ns >= rest->not_before_ns) {
        rest->resting = true;
        rest->until_ns = now_ns + reading->sleep_delay_ns + SUSPEND_MARGIN_NS;
    }
}
