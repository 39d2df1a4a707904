#include "sources/linux/runtime_pm.h"

#include "base/duration.h"
#include "base/os/files.h"

enum {
    LONGEST_DELAY_MS = 3600000
};

static int64_t read_sleep_delay_ns(struct os *os, const char *device_path, int64_t usual_delay_ns)
{
    if (!os_file_says(os, PATH("%s/power/control", device_path), "auto"))
        return 0;
    int64_t delay_ms;
    if (os_read_i64(os, PATH("%s/power/autosuspend_delay_ms", device_path), &delay_ms) != 0)
        return usual_delay_ns;
    /* A negative delay forbids sleep. */
    return delay_ms < 0 || delay_ms > LONGEST_DELAY_MS ? 0 : max_ns(delay_ms, 1) * NS_PER_MS;
}

void runtime_pm_read(struct os *os, const char *device_path, int64_t usual_delay_ns, bool rest,
                     struct reading *reading)
{
    char status[OS_NAME_MAX];
    if (os_read_line(os, PATH("%s/power/runtime_status", device_path), status, sizeof status) !=
            0 ||
        text_equal(status, "unsupported"))
        return;
    if (text_equal(status, "suspended") || text_equal(status, "suspending")) {
        reading->state = STATE_ASLEEP;
        return;
    }
    os_read_u64(os, PATH("%s/power/runtime_suspended_time", device_path), &reading->epoch);
    reading->sleep_delay_ns = read_sleep_delay_ns(os, device_path, usual_delay_ns);
    if (rest && reading->sleep_delay_ns)
        reading->state = STATE_RESTING;
}
