#include "cli/doctor_verdict.h"

enum {
    LINE_WIDTH = 80
};

struct tally {
    size_t count;
    size_t measured;
    size_t asleep; /* of the others */
};

static bool is_slice(const struct erg_snapshot *snapshot, const struct erg_device *device)
{
    const struct erg_device *whole =
        device->part_of ? snapshot_find_device(snapshot, device->part_of) : NULL;
    return whole && whole->kind == device->kind;
}

static struct tally count_devices(const struct erg_snapshot *snapshot, enum device_kind kind)
{
    struct tally tally = {0};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (device->kind != kind || device->traits & TRAIT_DISPLAY_ONLY ||
            device_is_node_sensor(device) || is_slice(snapshot, device))
            continue;
        tally.count++;
        if (!values_lists(&snapshot->values, METRIC_UNMEASURED, device->id))
            tally.measured++;
        else if (device->state == STATE_ASLEEP || device->state == STATE_RESTING)
            tally.asleep++;
    }
    return tally;
}

static struct short_text describe_gpus(struct tally gpus)
{
    if (!gpus.count)
        return short_text("No GPU was found.");
    struct short_text found =
        short_text(gpus.count == 1 ? "%zu GPU was found" : "%zu GPUs were found", gpus.count);
    const char *their = gpus.count == 1 ? "its" : "their";
    if (gpus.measured == gpus.count)
        return short_text("%s, and %s energy is measured.", found.text, their);
    if (gpus.asleep == gpus.count)
        return short_text("%s asleep, so %s sensors were not tried.", found.text, their);
    if (!gpus.measured && !gpus.asleep)
        return short_text("%s, but %s energy cannot be measured.", found.text, their);
    return short_text("%s, and the energy of %zu is measured%s.", found.text, gpus.measured,
                      gpus.asleep ? TEXT("; %zu asleep went untried", gpus.asleep) : "");
}

static const char *describe_cpus(struct tally cpus)
{
    if (!cpus.count)
        return "";
    if (cpus.measured == cpus.count)
        return " The CPU's energy is measured.";
    return cpus.measured ? " The CPUs' energy is measured only in part."
                         : " The CPU's energy cannot be measured.";
}

static void write_wrapped(struct canvas *canvas, const char *text)
{
    for (size_t length; *text; text += length) {
        length = canvas_wrap(text, LINE_WIDTH);
        struct short_text line = short_text("%.*s", (int)length, text);
        text_trim_end(line.text);
        canvas_put_line(canvas, STYLE_PLAIN, line.text);
    }
}

struct advice {
    struct canvas *canvas;
    const char *given[8];
    size_t count;
};

/* A remedy has a line of its own, so that it can be pasted. */
static void advise(struct advice *advice, const char *aim, const char *remedy)
{
    if (advice->count == COUNT_OF(advice->given) ||
        text_place(remedy, advice->given, advice->count, -1) >= 0)
        return;
    if (!advice->count)
        canvas_put_line(advice->canvas, STYLE_PLAIN, "What to do");
    advice->given[advice->count++] = remedy;
    canvas_put_line(advice->canvas, STYLE_PLAIN, TEXT("  %s:", aim));
    canvas_put(advice->canvas, STYLE_PLAIN, "    ");
    canvas_put_line(advice->canvas, STYLE_PLAIN, remedy);
}

static bool is_about_energy(const struct missing_reading *item)
{
    return item->metric == METRIC_POWER || item->metric == METRIC_DOMAIN_POWER ||
           item->metric == METRIC_ENERGY;
}

static void write_advice(const struct erg_snapshot *snapshot, bool has_gpu, struct canvas *canvas)
{
    struct advice advice = {.canvas = canvas};
    ARRAY_EACH(const struct missing_reading, item, &snapshot->missing) {
        if (item->remedy)
            advise(&advice, TEXT("To see %s", missing_title(item)), item->remedy);
    }
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        bool lacks_energy = values_lists(&snapshot->values, METRIC_UNMEASURED, device->id);
        ARRAY_EACH(const struct missing_reading, item, &device->missing) {
            const char *what = is_about_energy(item) ? "power" : missing_title(item);
            if (item->remedy && (item->needs_permission || (lacks_energy && is_about_energy(item))))
                advise(&advice, TEXT("To read the %s of %.200s", what, device->id), item->remedy);
        }
    }
    if (!has_gpu)
        advise(&advice, "To try ergtop on a simulated GPU", "ergtop --demo");
    if (advice.count)
        canvas_end_line(canvas);
}

void doctor_write_verdict(const struct erg_snapshot *snapshot, struct canvas *canvas)
{
    struct tally gpus = count_devices(snapshot, DEVICE_KIND_GPU);
    write_wrapped(canvas, TEXT("%s%s%s", snapshot->is_simulated ? "SIMULATED: " : "",
                               describe_gpus(gpus).text,
                               describe_cpus(count_devices(snapshot, DEVICE_KIND_CPU))));
    canvas_end_line(canvas);
    write_advice(snapshot, gpus.count > 0, canvas);
}
