#include "sources/nvidia/throttle.h"

#include "sources/nvidia/nvml_abi.h"

/* Being idle is no throttling. */
static const struct {
    unsigned bit;
    const char *name;
} THROTTLE_REASONS[] = {
    {NV_REASON_APPLICATION_CLOCKS, "application_clocks"},
    {NV_REASON_SW_POWER_CAP, "sw_power_cap"},
    {NV_REASON_HW_SLOWDOWN, "hw_slowdown"},
    {NV_REASON_SYNC_BOOST, "sync_boost"},
    {NV_REASON_SW_THERMAL, "sw_thermal"},
    {NV_REASON_HW_THERMAL, "hw_thermal"},
    {NV_REASON_HW_POWER_BRAKE, "hw_power_brake"},
    {NV_REASON_DISPLAY_CLOCK, "display_clock"},
};

void nv_name_throttle_reasons(struct erg_values *values, unsigned long long reasons)
{
    values_add_word(values, METRIC_THROTTLE, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(THROTTLE_REASONS); i++) {
        if (reasons & THROTTLE_REASONS[i].bit)
            values_add_word(values, METRIC_THROTTLE, NULL, THROTTLE_REASONS[i].name);
        reasons &= ~(unsigned long long)THROTTLE_REASONS[i].bit;
    }
    if (reasons & ~(unsigned long long)NV_REASON_GPU_IDLE)
        values_add_word(values, METRIC_THROTTLE, NULL, "unspecified");
}
