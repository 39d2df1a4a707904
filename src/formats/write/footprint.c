#include "formats/write/footprint.h"

#include <math.h>

#include "formats/write/human.h"
#include "formats/write/json.h"

/* A short command costs millionths of a cent. */
enum {
    DECIMALS = 12
};

static struct footprint_line line_of(const struct result *result, const char *label,
                                     struct human_text figure, const char *rate)
{
    bool is_partial = result_is_partial(result);
    return (struct footprint_line){
        label, short_text("%s%s", is_partial ? "at least " : "", figure.text),
        short_text("at %s%s", rate, is_partial ? "; the notes say what is missing" : "")};
}

size_t footprint_describe(const struct result *result,
                          struct footprint_line lines[FOOTPRINT_LINE_LIMIT])
{
    const struct tariff *tariff = &result->tariff;
    struct footprint footprint = tariff_apply(tariff, result->total.energy_j);
    const char *basis = tariff->pue > 0 ? "that energy" : "what the devices drew";
    size_t count = 0;
    if (!isnan(footprint.facility_energy_j))
        lines[count++] =
            line_of(result, "With facility", human_joules(footprint.facility_energy_j),
                    TEXT("a PUE of %s on what the devices drew", human_rate(tariff->pue).text));
    if (!isnan(footprint.cost))
        lines[count++] = line_of(result, "Cost", human_cost(tariff, footprint.cost),
                                 TEXT("%s/kWh for %s", human_price(tariff).text, basis));
    if (!isnan(footprint.co2e_g))
        lines[count++] =
            line_of(result, "CO2e", human_grams(footprint.co2e_g),
                    TEXT("%s g/kWh for %s", human_rate(tariff->carbon_g_per_kwh).text, basis));
    return count;
}

void footprint_add_rates_json(struct buffer *out, const struct tariff *tariff)
{
    json_number_member(out, "price_per_kwh", tariff->has_price ? tariff->price_per_kwh : NAN,
                       DECIMALS);
    json_text_member(out, "currency", *tariff->currency ? tariff->currency : NULL);
    json_number_member(out, "carbon_g_per_kwh", tariff->has_carbon ? tariff->carbon_g_per_kwh : NAN,
                       6);
    json_number_member(out, "pue", tariff->pue > 0 ? tariff->pue : NAN, 6);
}

static void footprint_add_amounts_json(struct buffer *out, const char *prefix,
                                       struct footprint footprint)
{
    json_number_member(out, TEXT("%sfacility_energy_j", prefix), footprint.facility_energy_j, 4);
    json_number_member(out, TEXT("%scost", prefix), footprint.cost, DECIMALS);
    json_number_member(out, TEXT("%sco2e_g", prefix), footprint.co2e_g, 9);
}

void footprint_add_json(struct buffer *out, const struct result *result)
{
    const struct tariff *tariff = &result->tariff;
    if (!tariff_is_given(tariff))
        return;
    footprint_add_rates_json(out, tariff);
    footprint_add_amounts_json(out, "", tariff_apply(tariff, result->total.energy_j));
    footprint_add_amounts_json(out, "command_",
                               tariff_apply(tariff, result->total.command_energy_j));
    json_flag_member(out, "partial", result_is_partial(result));
}
