#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/write/result_json.h"
#include "run/run_thread.h"

/* Between samples, once the program has asked for the energy so far. */
static const int64_t READ_INTERVAL_NS = 200 * NS_PER_MS;

struct erg_meter {
    struct run_thread *run_thread;
    struct window *window; /* the run's */
    atomic_bool is_read;
    erg_call *call;                      /* the last that was given out */
    const struct result *_Atomic result; /* once stopped */
    struct tariff tariff;
    struct buffer json;
};

static int copy_settings(const erg_monitor *settings, erg_monitor **copy)
{
    int error = erg_monitor_new(copy);
    if (error || !settings)
        return error;
    if (erg_monitor_set_devices(*copy, settings->settings.devices) != 0 ||
        erg_monitor_set_sources(*copy, settings->settings.sources) != 0 ||
        erg_monitor_set_root(*copy, settings->root) != 0 ||
        erg_monitor_set_demo(*copy, settings->demo) != 0) {
        erg_monitor_free(*copy);
        return -ENOMEM;
    }
    return 0;
}

static int start(const erg_monitor *settings, const char *path, erg_meter *meter)
{
    static const struct run_thread_hooks no_hooks = {0};
    erg_monitor *monitor;
    int error = copy_settings(settings, &monitor);
    if (error)
        return error;
    meter->run_thread = run_thread_new(monitor, &no_hooks);
    if (!meter->run_thread || !(meter->run_thread->run.window = meter->window = window_new()))
        return -ENOMEM;
    if (path && (error = out_file_create(&meter->run_thread->run.recording, path)))
        return error;
    error = run_thread_start(meter->run_thread);
    if (error && path)
        unlink(path);
    if (!error)
        window_open(meter->window);
    return error;
}

static void explain(erg_monitor *settings, const erg_meter *meter, int error)
{
    bool is_idle = meter && meter->run_thread && error != -ETIMEDOUT;
    const char *cause = is_idle ? meter->run_thread->stream.stream.error : "";
    buffer_add(&settings->error, *cause ? cause : strerror(-error));
}

static bool read_rates(erg_monitor *settings, struct tariff *tariff)
{
    struct tariff_texts texts = {0};
    struct short_text fault;
    if (settings)
        texts = (struct tariff_texts){settings->price, settings->carbon, settings->pue};
    if (tariff_read(texts, "", tariff, &fault))
        return true;
    if (settings)
        buffer_add(&settings->error, fault.text);
    return false;
}

int erg_meter_start(erg_monitor *settings, erg_meter **meter)
{
    return erg_meter_record(settings, NULL, meter);
}

int erg_meter_record(erg_monitor *settings, const char *path, erg_meter **meter)
{
    if (!meter)
        return -EINVAL;
    if (settings)
        buffer_clear(&settings->error);
    struct tariff tariff;
    *meter = NULL;
    if (!read_rates(settings, &tariff))
        return -EINVAL;
    *meter = calloc(1, sizeof **meter);
    if (*meter)
        (*meter)->tariff = tariff;
    int error = *meter ? start(settings, path, *meter) : -ENOMEM;
    if (!error)
        return 0;
    if (settings)
        explain(settings, *meter, error);
    erg_meter_free(*meter);
    *meter = NULL;
    return error;
}

int erg_meter_stop(erg_meter *meter)
{
    if (!meter)
        return -EINVAL;
    if (meter->result)
        return 0;
    window_close(meter->window);
    int error = run_thread_stop(meter->run_thread);
    window_end_calls(meter->window);
    if (error)
        return error;
    analysis_set_tariff(meter->run_thread->run.analysis, &meter->tariff);
    meter->result = meter->run_thread->result;
    result_add_json(&meter->json, meter->result, false);
    return meter->json.failed ? -ENOMEM : 0;
}

static const struct energy_figures *find_figures(const struct result *result, const char *id)
{
    const struct device_result *device = ARRAY_FIND(&result->devices, &id, order_texts);
    return device ? &device->figures : id ? NULL : &result->total;
}

double erg_meter_number(const erg_meter *meter, const char *key, const char *device)
{
    const struct energy_figures *figures =
        meter && meter->result ? find_figures(meter->result, device) : NULL;
    if (!figures)
        return NAN;
    struct fit_energy share = {NAN, NAN, FIT_NO_METHOD};
    if (!device)
        share =
            window_share(meter->window, (struct fit_energy){figures->energy_j,
                                                            figures->uncertainty_j, FIT_MEASURED});
    const struct figure {
        const char *key;
        double number;
    } known[] = {{"energy_j", figures->energy_j},
                 {"uncertainty_j", figures->uncertainty_j},
                 {"command_energy_j", figures->command_energy_j},
                 {"command_uncertainty_j", figures->command_uncertainty_j},
                 {"share_j", share.joules},
                 {"share_uncertainty_j", share.uncertainty_j},
                 {"mean_power_w", figures->mean_power_w},
                 {"min_power_w", figures->min_power_w},
                 {"peak_power_w", figures->peak_power_w},
                 {"duration_s", meter->result->duration_s}};
    const struct figure *found = TABLE_FIND(known, &key, order_texts);
    return found ? found->number : NAN;
}

int erg_meter_read(erg_meter *meter, double *duration_s, double *energy_j, double *uncertainty_j)
{
    if (!meter || !duration_s || !energy_j || !uncertainty_j)
        return -EINVAL;
    if (!atomic_exchange(&meter->is_read, true))
        sampler_set_interval(meter->run_thread->monitor->sampler, READ_INTERVAL_NS);
    const struct result *result = meter->result;
    if (result) {
        *duration_s = result->duration_s;
        *energy_j = result->total.energy_j;
        *uncertainty_j = result->total.uncertainty_j;
        return 0;
    }
    int64_t end_ns = meter->run_thread->end_ns;
    *duration_s =
        seconds_of((end_ns ? end_ns : clock_monotonic_ns()) - meter->run_thread->start_ns);
    window_read(meter->window, *duration_s, energy_j, uncertainty_j);
    return 0;
}

int erg_meter_set_share(erg_meter *meter, double ratio)
{
    if (!meter || !(ratio >= 0 && ratio <= 1))
        return -EINVAL;
    if (!meter->run_thread->end_ns)
        window_set_share(meter->window, ratio);
    return 0;
}

void erg_meter_keep_calls(erg_meter *meter)
{
    if (meter)
        window_keep_calls(meter->window);
}

void erg_meter_lap(erg_meter *meter, const char *name)
{
    if (meter)
        window_lap(meter->window, name ? name : "");
}

const erg_call *erg_meter_next_call(erg_meter *meter)
{
    if (!meter)
        return NULL;
    call_free(meter->call);
    meter->call = window_next_call(meter->window);
    return meter->call;
}

const char *erg_meter_json(const erg_meter *meter)
{
    return meter && meter->result && !meter->json.failed ? buffer_text(&meter->json) : NULL;
}

void erg_meter_free(erg_meter *meter)
{
    if (!meter)
        return;
    if (meter->window)
        window_close(meter->window);
    call_free(meter->call);
    run_thread_free(meter->run_thread);
    buffer_release(&meter->json);
    free(meter);
}
