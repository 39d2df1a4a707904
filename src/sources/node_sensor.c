#include "sources/node_sensor.h"

#include <string.h>

#include "sources/drm/discovery.h"

enum {
    PART_MEMORY = 1 /* as RAPL has it; later parts are further dies */
};

struct node_survey node_sensor_survey(struct os *os)
{
    struct node_survey survey = {.package_count = host_count_packages(os)};
    struct drm_catalogue catalogue = {.os = os};
    drm_catalogue_refresh(&catalogue);
    ARRAY_EACH(const struct drm_entry, entry, &catalogue.entries) {
        if (entry->identity.pci.ids.vendor != PCI_VENDOR_AMD || entry->rank != RANK_GPU)
            continue;
        survey.has_amd_apu |= entry->identity.integrated;
        survey.has_mi250 |= amdgpu_is_mi250_die(entry);
    }
    arena_release(&catalogue.arena);
    return survey;
}

struct erg_values *node_sensor_add_device(struct scan *scan, const char *id, const char *kind,
                                          const char *name)
{
    /* Ranked with the CPUs, a GPU's figure takes no index away from a real GPU. */
    struct found_device found = {.id = id,
                                 .kind = kind,
                                 .name = name,
                                 .rank = text_equal(kind, "system") ? RANK_SYSTEM : RANK_CPU,
                                 .detail = id,
                                 .detail_size = strlen(id) + 1};
    return scan_add_device(scan, &found);
}

struct erg_values *node_sensor_add_unmatched(struct scan *scan, const char *source,
                                             const char *part, const char *kind, const char *name)
{
    struct erg_values *facts =
        node_sensor_add_device(scan, PATH("%s/%s", source, part), kind, name);
    if (facts) {
        values_set_text(facts, METRIC_DRIVER, source);
        values_add_word(facts, METRIC_OVERLAPS, NULL, kind);
    }
    return facts;
}

/* Where RAPL counts each die apart, a figure for the package would repeat the later dies. */
int node_sensor_cpu_part(const struct reading *reading, bool is_memory)
{
    ARRAY_EACH(const struct raw_energy, energy, &reading->energies) {
        if (energy->part > PART_MEMORY)
            return PART_DETAIL;
    }
    return is_memory ? PART_MEMORY : PART_MAIN;
}
