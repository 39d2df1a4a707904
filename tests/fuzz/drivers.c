/* The parsers of what drivers, the kernel and Variorum say, each alone. */
#include <math.h>
#include <string.h>

#include "sim/sim.h"
#include "sources/cgroup.h"
#include "sources/drm/fdinfo.h"
#include "sources/drm/gpu_metrics.h"
#include "sources/variorum/figures.h"
#include "targets.h"

static void check_counters(const raw_counters *counters, struct buffer *faults)
{
    ARRAY_EACH(const struct raw_counter, counter, counters)
        EXPECT(counter->label && isfinite(counter->scale) && counter->scale > 0);
}

void fuzz_fdinfo(char *input, size_t size, struct buffer *faults)
{
    struct fdinfo info;
    struct reading reading = {0};
    reading_clear(&reading, NS_PER_S);
    struct raw_client *client = reading_add_client(&reading, 1);
    fdinfo_parse(input, &info);
    fdinfo_report(&info, NS_PER_S, size % 2, &reading, client);
    check_values(&client->values, SCOPE_CLIENT, faults);
    check_counters(&client->counters, faults);
    arena_release(&reading.arena);
}

static void describe_table(const char *input, size_t size, int filler, struct buffer *out,
                           struct buffer *faults)
{
    struct gpu_metrics table = {.length = size < GPU_METRICS_BYTES ? size : GPU_METRICS_BYTES};
    memset(table.bytes, filler, sizeof table.bytes);
    memcpy(table.bytes, input, table.length);
    if (gpu_metrics_decode(&table) != 0)
        return;
    struct reading reading = {0};
    reading_clear(&reading, NS_PER_S);
    gpu_metrics_put_energy(&table, &reading);
    gpu_metrics_put_sensors(&table, &reading);
    check_values(&reading.values, SCOPE_DEVICE, faults);
    check_counters(&reading.counters, faults);
    ARRAY_EACH(const struct erg_value, value, &reading.values.list)
        buffer_format(out, "%g %s\n", value->number, value->text ? value->text : "");
    ARRAY_EACH(const struct raw_energy, energy, &reading.energies) {
        EXPECT(metric_is_plausible(METRIC_POWER, energy->power_w));
        buffer_format(out, "%g %g\n", energy->power_w, (double)energy->count);
    }
    arena_release(&reading.arena);
}

/* What lies past the table's end, where ASan sees no fault, must make no difference. */
void fuzz_gpu_metrics(char *input, size_t size, struct buffer *faults)
{
    struct buffer one = {0}, other = {0};
    describe_table(input, size, 0, &one, faults);
    describe_table(input, size, 1, &other, faults);
    EXPECT(text_equal(buffer_text(&one), buffer_text(&other)));
    buffer_release(&one);
    buffer_release(&other);
}

static bool is_empty_or_of(const char *text, const char *characters, size_t least_length)
{
    return !*text || (!text[strspn(text, characters)] && strlen(text) >= least_length);
}

/* The parts are /proc/PID/cgroup and /proc/PID/environ. */
void fuzz_cgroup(char *input, size_t size, struct buffer *faults)
{
    const char *end = memchr(input, PART_END, size);
    size_t length = end ? (size_t)(end - input) : size;
    struct sim *sim = sim_new(true);
    buffer_add_bytes(&sim_write(sim, "/proc/7/cgroup", "%s", "")->text, input, length);
    if (end)
        buffer_add_bytes(&sim_write(sim, "/proc/7/environ", "%s", "")->text, end + 1,
                         size - length - 1);
    struct membership found = {0};
    membership_refresh(&found, &sim->os, 7);
    EXPECT(is_empty_or_of(found.container, "0123456789abcdef", CONTAINER_ID_LENGTH));
    EXPECT(is_empty_or_of(found.pod, "0123456789abcdef-", 32));
    EXPECT(*found.job || !*found.step);
    struct membership again = found;
    membership_refresh(&again, &sim->os, 7);
    EXPECT(text_equal(found.job, again.job) && text_equal(found.step, again.step));
    os_release(&sim->os);
}

static void check_believed(const struct figure *figures, size_t count, struct buffer *faults)
{
    for (const struct figure *figure = figures; figure < figures + count; figure++)
        EXPECT(figure->doubt ? isnan(figure->watts)
                             : figure->is_known && figure->watts > 0 &&
                                   metric_is_plausible(METRIC_POWER, figure->watts));
}

/* Each part is one reply. */
void fuzz_variorum(char *input, size_t size, struct buffer *faults)
{
    struct figures figures = {0};
    struct variorum_reply reply;
    for (char *part; (part = text_next(&input, PART_END));) {
        if (!variorum_parse(part, &reply))
            continue;
        figures_update(&figures, &reply, size % 2);
        check_believed(&figures.node, 1, faults);
        check_believed(figures.cpus, SOCKET_LIMIT, faults);
        check_believed(figures.memories, SOCKET_LIMIT, faults);
        check_believed(figures.socket_gpus, SOCKET_LIMIT, faults);
        check_believed(figures.gpus, GPU_LIMIT, faults);
    }
}
