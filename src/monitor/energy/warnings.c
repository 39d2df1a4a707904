#include "monitor/energy/warnings.h"

const struct sensor_warning SENSOR_WARNINGS[] = {
    {"energy_jump", "its energy counter jumped by more than is possible, and was not believed"},
    {"energy_reset", "its energy counter fell back, or started again"},
    {"energy_freeze", "its energy counter stood still for a time"},
    {"power_spike", "it gave a power that it cannot draw, which was not believed"},
    {"energy_disagreement", "its energy counter and its readings of power differ by more than 5%"},
    {0},
};
