#include "sim/nvidia/power_sensor.h"

#include <math.h>

#include "base/duration.h"

int64_t sim_sensor_update_ns(const struct sim_power_sensor *sensor, int64_t update)
{
    return sensor->first_update_ns + update * sensor->shape.period_ns;
}

double sim_sensor_update_w(const struct sim_power_sensor *sensor, int64_t update)
{
    return sensor->slots[update % SIM_SENSOR_SLOTS];
}

int64_t sim_sensor_newest_update(const struct sim_power_sensor *sensor)
{
    return (sensor->now_ns - sensor->first_update_ns) / sensor->shape.period_ns;
}

double sim_sensor_read_w(const struct sim_power_sensor *sensor)
{
    return sim_sensor_update_w(sensor, sim_sensor_newest_update(sensor));
}

static int64_t window_end_ns(const struct sim_power_sensor *sensor, int64_t update)
{
    return sim_sensor_update_ns(sensor, update) - sensor->shape.lag_ns;
}

static void gather(struct sim_power_sensor *sensor, int64_t until_ns, double watts)
{
    double elapsed_s = seconds_of(until_ns - sensor->now_ns);
    sensor->now_ns = until_ns;
    sensor->energy_j += watts * elapsed_s;
    if (sensor->shape.time_constant_ns) {
        double kept = exp(-elapsed_s / seconds_of(sensor->shape.time_constant_ns));
        sensor->charge_w = watts + (sensor->charge_w - watts) * kept;
    }
}

static void close_window(struct sim_power_sensor *sensor)
{
    double *slot = &sensor->slots[sensor->closed_count++ % SIM_SENSOR_SLOTS];
    *slot = sensor->shape.time_constant_ns
                ? sensor->charge_w
                : (sensor->energy_j - *slot) / seconds_of(sensor->shape.window_ns);
}

void sim_sensor_feed(struct sim_power_sensor *sensor, int64_t until_ns, double watts)
{
    for (;;) {
        int64_t opens_ns = window_end_ns(sensor, sensor->opened_count) - sensor->shape.window_ns;
        int64_t closes_ns = window_end_ns(sensor, sensor->closed_count);
        if (min_ns(opens_ns, closes_ns) > until_ns)
            break;
        gather(sensor, min_ns(opens_ns, closes_ns), watts);
        if (opens_ns <= closes_ns)
            sensor->slots[sensor->opened_count++ % SIM_SENSOR_SLOTS] = sensor->energy_j;
        else
            close_window(sensor);
    }
    gather(sensor, until_ns, watts);
}

void sim_sensor_start(struct sim_power_sensor *sensor, const struct sim_sensor_shape *shape,
                      int64_t start_ns, double watts)
{
    *sensor = (struct sim_power_sensor){.shape = *shape, .charge_w = watts};
    sensor->first_update_ns = start_ns + shape->phase_ns % shape->period_ns - shape->period_ns;
    sensor->now_ns = window_end_ns(sensor, 0) - shape->window_ns;
    sim_sensor_feed(sensor, start_ns, watts);
}

static void count(struct sim_energy_counter *counter, int64_t until_ns, double watts)
{
    int64_t blind_ns = max_ns(min_ns(counter->blind_until_ns, until_ns) - counter->now_ns, 0);
    counter->erased_j += watts * seconds_of(blind_ns);
    counter->gathered_j += watts * seconds_of(until_ns - counter->now_ns - blind_ns);
    counter->now_ns = until_ns;
}

void sim_counter_feed(struct sim_energy_counter *counter, int64_t until_ns, double watts)
{
    for (; counter->next_step_ns <= until_ns; counter->next_step_ns += counter->period_ns) {
        count(counter, counter->next_step_ns, watts);
        counter->shown_j = counter->gathered_j;
    }
    count(counter, until_ns, watts);
}

void sim_counter_blind(struct sim_energy_counter *counter, int64_t duration_ns)
{
    if (counter->blind_until_ns <= counter->now_ns)
        counter->blind_until_ns = counter->now_ns + duration_ns;
}
