#include "sources/words.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "model/device.h"

/* A word that ends in a star stands for all that begin so. */
static const struct meaning {
    const char *words;
    const char *text;
} MEANINGS[] = {
    {"vram", "the GPU's own memory"},
    {"gtt", "the machine's RAM that is mapped for the GPU"},
    {"system", "the machine as a whole, or its RAM"},
    {"memory mem dram hbm", "the memory chips"},
    {"cpu", "the CPU, or the RAM that it shares with the GPU"},
    {"render rcs gfx graphics", "the unit for 3D graphics, which can also compute"},
    {"compute ccs", "the engine that only computes"},
    {"copy bcs dma", "the engine that copies memory"},
    {"video vcs", "the unit that decodes and encodes video"},
    {"video-enhance vecs", "the engine that scales and filters video"},
    {"enc", "the video encoder"},
    {"dec", "the video decoder"},
    {"jpeg", "the JPEG decoder"},
    {"sm", "NVIDIA's streaming multiprocessors, which run kernels"},
    {"occupancy", "how full the multiprocessors are of threads"},
    {"tensor", "the units that multiply matrices"},
    {"gpu", "the graphics chip itself"},
    {"sram", "the memory within the chip"},
    {"ane", "Apple's Neural Engine"},
    {"dcs", "Apple's memory controllers"},
    {"E", "the efficiency cores, or one of them"},
    {"P", "the performance cores, or one of them"},
    {"S", "the super cores, or one of them"},
    {"gt", "a part of an Intel GPU that has its own clock; gt0 does graphics"},
    {"sclk", "the clock of an AMD GPU's shaders"},
    {"mclk", "the clock of its memory"},
    {"card board", "the whole card"},
    {"package pkg socket", "the whole chip"},
    {"core", "the CPU's cores"},
    {"uncore", "the CPU's integrated graphics"},
    {"soc", "the part of the chip around its cores"},
    {"module vin vdd_in pom_5v_in", "all that a Jetson module draws"},
    {"vdd_* vddq_* vin_* pom_* vddrq sys5v", "a power rail of a Jetson, named for what it feeds"},
    {"cv", "a Jetson's vision accelerators"},
    {"cray_*", "a counter of the Cray node"},
    {"edge", "the sensor at the edge of the chip"},
    {"junction hotspot", "the hottest spot of the chip"},
    {"mean", "the mean of the chip's sensors"},
    {"temp", "a temperature sensor that the driver only numbers"},
    {"fan", "a fan"},
    {"in", "a voltage sensor that the driver only numbers"},
    {"vddgfx vddnb", "the supply of the shaders, or of the rest of the chip"},
    {"vrgfx vrmem vrsoc", "a voltage regulator"},
    {"card_max ppt_cap", "the limit of sustained power"},
    {"card_crit", "the power at which the card protects itself"},
    {"tx", "from the device"},
    {"rx", "to the device"},
    {"read write", "from or to the memory"},
    {"corrected correctable lifetime_corrected", "memory errors that ECC repaired"},
    {"uncorrected uncorrectable lifetime_uncorrected", "memory errors that ECC could not repair"},
    {"pending", "a row of memory waits for a reset to be replaced"},
    {"failed", "a row of memory could not be replaced"},
    {"pl1 spl sw_power_cap", "the limit of sustained power"},
    {"pl2 fppt sppt sppt_apu", "the limit of power for short bursts"},
    {"pl4 iccmax edc_*", "the limit of peak power or current"},
    {"ppt", "the power of an AMD chip, or its limit"},
    {"tdc_* vr_tdc", "the limit of sustained current"},
    {"thermal ratl sw_thermal hw_thermal temp_*", "slowed because it is too hot"},
    {"prochot prochot_*", "slowed by a signal that the chip or the board is too hot"},
    {"vr_thermalert vrhot", "slowed because a voltage regulator is too hot"},
    {"hw_slowdown hw_power_brake", "slowed by the hardware, as for heat or the power supply"},
    {"application_clocks display_clock", "held at a clock that was set"},
    {"sync_boost", "held at the clock of the slowest GPU in its group"},
    {"unspecified", "slowed, and the driver does not say why"},
};

/* The best comes first. A hotspot is not among them, as it can be 30 degrees above the rest. */
static const char *const OWN_SENSORS[] = {"gpu",     "edge", "gfx",   "pkg",
                                          "package", "mean", "temp1", "gpu-thermal"};

static bool lists(const char *words, const char *word, size_t length)
{
    for (size_t own; *words; words += own + (words[own] == ' ')) {
        own = strcspn(words, " ");
        bool is_start = words[own - 1] == '*';
        if ((is_start ? length >= own : length == own) && !strncasecmp(words, word, own - is_start))
            return true;
    }
    return false;
}

static const char *find_meaning(const char *word, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(MEANINGS); i++) {
        if (lists(MEANINGS[i].words, word, length))
            return MEANINGS[i].text;
    }
    return NULL;
}

const char *words_explain(const char *word)
{
    for (const struct sensor_warning *warning = SENSOR_WARNINGS; warning->word; warning++) {
        if (strcmp(warning->word, word) == 0)
            return warning->meaning;
    }
    size_t length = strlen(word);
    const char *text = find_meaning(word, length);
    while (length && isdigit((unsigned char)word[length - 1]))
        length--;
    return text ? text : find_meaning(word, length);
}

const struct erg_value *words_find_own_temperature(const struct erg_values *device)
{
    const struct erg_value *found = NULL;
    for (size_t i = 0; i < COUNT_OF(OWN_SENSORS) && !found; i++)
        found = values_find(device, METRIC_TEMPERATURE, OWN_SENSORS[i]);
    return found;
}

const struct erg_value *words_find_hottest(const struct erg_values *device)
{
    const struct erg_value *hottest = NULL;
    struct value_range sensors = values_of(device, METRIC_TEMPERATURE);
    ARRAY_EACH(const struct erg_value, sensor, &sensors)
        hottest = !hottest || sensor->number > hottest->number ? sensor : hottest;
    return hottest;
}
