#include "sources/linux/pmu.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/parse.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices/%s"

/* A mask reads like "0,28" or "0-3". Without one, any CPU will do. */
static void read_cpus(struct pmu *pmu)
{
    char mask[512];
    os_read_text(pmu->os, PATH(PMU_DIRECTORY "/cpumask", pmu->name.text), mask, sizeof mask);
    const char *cursor = mask;
    for (uint64_t first, last; scan_u64(&cursor, &first); cursor += *cursor == ',') {
        last = first;
        if (*cursor == '-') {
            cursor++;
            scan_u64(&cursor, &last);
        }
        for (; first <= last && first <= INT_MAX && pmu->cpu_count < PMU_CPU_LIMIT; first++)
            pmu->cpus[pmu->cpu_count++] = (int)first;
    }
    if (!pmu->cpu_count)
        pmu->cpu_count = 1;
}

int pmu_find(struct pmu *pmu, struct os *os, const char *name)
{
    *pmu = (struct pmu){.os = os};
    text_copy(pmu->name.text, sizeof pmu->name.text, name);
    uint64_t type;
    int error = os_read_u64(os, PATH(PMU_DIRECTORY "/type", name), &type);
    if (error)
        return error;
    pmu->type = (uint32_t)type;
    read_cpus(pmu);
    return 0;
}

/* A term is "umask=0x20", and format/umask says "config:8-15". */
static int add_term(const struct pmu *pmu, char *term, uint64_t *config)
{
    const char *field = text_next(&term, '=');
    uint64_t value;
    if (!field || !(text_after(term, "0x") ? parse_hex(term, &value) : parse_u64(term, &value)))
        return -EBADMSG;

    uint64_t first_bit = 0;
    if (!text_equal(field, "config")) {
        char format[OS_NAME_MAX];
        int error = os_read_line(pmu->os, PATH(PMU_DIRECTORY "/format/%s", pmu->name.text, field),
                                 format, sizeof format);
        const char *bits = error ? NULL : text_after(format, "config:");
        if (!bits || !scan_u64(&bits, &first_bit) || first_bit > 63)
            return -EBADMSG;
    }
    *config |= value << first_bit;
    return 0;
}

static int read_scale(const struct pmu *pmu, const char *event_path, double *scale)
{
    char text[OS_NAME_MAX];
    const char *cursor = text;
    int error = os_read_line(pmu->os, PATH("%s.scale", event_path), text, sizeof text);
    if (error)
        return error;
    return scan_real(&cursor, scale) && !*cursor && *scale > 0 ? 0 : -EBADMSG;
}

int pmu_describe_event(const struct pmu *pmu, const char *event, uint64_t *config, double *scale)
{
    struct short_text path = short_text(PMU_DIRECTORY "/events/%s", pmu->name.text, event);
    char terms[256];
    int error = os_read_line(pmu->os, path.text, terms, sizeof terms);
    *config = 0;
    char *cursor = terms;
    for (char *term; !error && (term = text_next(&cursor, ','));)
        error = add_term(pmu, term, config);
    return error || !scale ? error : read_scale(pmu, path.text, scale);
}

int pmu_add_event(struct pmu *pmu, uint64_t config)
{
    if (pmu->event_count == PMU_EVENT_LIMIT)
        return -E2BIG;
    struct os_perf_event event = {.pmu_type = pmu->type, .config = config, .cpu = pmu->cpus[0]};
    int handle = pmu->os->perf_open(pmu->os, &event, pmu->event_count ? pmu->handles[0] : -1);
    if (handle == -EMFILE || handle == -ENFILE || handle == -ENOMEM)
        pmu->shortage = handle;
    if (handle < 0)
        return handle;
    pmu->handles[pmu->event_count] = handle;
    return (int)pmu->event_count++;
}

int pmu_read(const struct pmu *pmu, struct pmu_counts *counts)
{
    if (pmu->shortage)
        return pmu->shortage;
    /* The kernel puts the number of values and the time enabled in front of them. */
    uint64_t words[2 + PMU_EVENT_LIMIT];
    size_t size = (2 + pmu->event_count) * sizeof *words;
    int length =
        pmu->event_count ? pmu->os->perf_read(pmu->os, pmu->handles[0], words, size) : -EBADF;
    if (length < 0)
        return length;
    if ((size_t)length != size || words[0] != pmu->event_count)
        return -EBADMSG;
    counts->time_ns = pmu->os->reading_ns(pmu->os);
    counts->enabled_ns = words[1];
    memcpy(counts->values, words + 2, pmu->event_count * sizeof *words);
    return 0;
}

void pmu_close(struct pmu *pmu)
{
    pmu->shortage = 0;
    while (pmu->event_count)
        pmu->os->perf_close(pmu->os, pmu->handles[--pmu->event_count]);
}
