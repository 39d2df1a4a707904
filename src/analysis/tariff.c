#include "analysis/tariff.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/parse.h"

static const double HIGHEST_PRICE = 1e9;
/* Lignite emits about 1,200 g/kWh, and no data centre needs ten times what its machines draw. */
static const double HIGHEST_CARBON_G_PER_KWH = 10000;
static const double HIGHEST_PUE = 10;
static const char DIGITS[] = "0123456789";

/* A number, and the words around it. */
struct rate {
    char before[32];
    double number;
    char after[32];
};

/* "1,500" is 1.5 in one country and 1500 in the next. */
static bool is_ambiguous(const char *number)
{
    size_t whole = strspn(number, DIGITS);
    return whole >= 1 && whole <= 3 && *number != '0' && number[whole] == ',' &&
           strspn(number + whole + 1, DIGITS) == 3;
}

static bool split(const char *text, struct rate *rate)
{
    char number[64];
    size_t start = strcspn(text, "0123456789.,");
    /* The point of "Rs.5" ends a word, and a shell in a script makes "job.sh.30" of $0.30. */
    if (start && isalpha((unsigned char)text[start - 1]) && !isdigit((unsigned char)text[start]))
        return false;
    if (!text_format(rate->before, sizeof rate->before, "%.*s", (int)start, text) ||
        !text_copy(number, sizeof number, text + start))
        return false;
    char *comma = strchr(number, ',');
    if (comma)
        *comma = '.';
    const char *rest = number;
    if (!scan_real(&rest, &rate->number) ||
        !text_copy(rate->after, sizeof rate->after, text_skip_blanks(rest)))
        return false;
    text_trim_end(rate->before);
    text_trim_end(rate->after);
    return true;
}

static bool is_currency(const char *text)
{
    for (const char *rest = text; *rest;) {
        uint32_t character;
        rest += text_decode(rest, &character);
        bool is_letter = (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
        bool is_minus = character == 0x2212 || (character >= 0x2010 && character <= 0x2015);
        if (character < 0x80
                ? !is_letter && character != '$'
                : is_minus || text_is_control(character) || character == REPLACEMENT_CHARACTER)
            return false;
    }
    size_t length = strlen(text);
    return length < 2 || strcasecmp(text + length - 2, "Wh") != 0;
}

/* Cuts "/kWh" off the end. */
static void drop_denominator(char *unit)
{
    char *slash = strchr(unit, '/');
    if (slash && strcasecmp(text_skip_blanks(slash + 1), "kWh") == 0)
        *slash = '\0';
    text_trim_end(unit);
}

static bool take_price(const struct rate *rate, struct tariff *tariff)
{
    const char *currency = *rate->before ? rate->before : rate->after;
    tariff->has_price = true;
    tariff->price_per_kwh = rate->number;
    tariff->currency_leads = *rate->before;
    return !(*rate->before && *rate->after) && rate->number <= HIGHEST_PRICE &&
           is_currency(currency) && text_copy(tariff->currency, sizeof tariff->currency, currency);
}

static bool take_carbon(const struct rate *rate, struct tariff *tariff)
{
    tariff->has_carbon = true;
    tariff->carbon_g_per_kwh = rate->number;
    return !*rate->before && rate->number <= HIGHEST_CARBON_G_PER_KWH &&
           (!*rate->after || text_lists("g|gCO2|gCO2e|gCO2eq|g CO2|g CO2e", '|', rate->after));
}

static bool take_pue(const struct rate *rate, struct tariff *tariff)
{
    tariff->pue = rate->number;
    return !*rate->before && !*rate->after && rate->number >= 1 && rate->number <= HIGHEST_PUE;
}

struct setting {
    const char *given;
    const char *name;
    const char *variable;
    bool (*take)(const struct rate *rate, struct tariff *tariff);
    const char *expected;
};

static const char *find_fault(const struct setting *setting, const char *text,
                              struct tariff *tariff)
{
    struct rate rate;
    /* What is left of $0.30 once a shell has put its own name for $0. */
    if (text_lists("sh|bash|dash|zsh|ksh|-sh|-bash|-zsh", '|',
                   TEXT("%.*s", (int)strcspn(text_base_name(text), ".,"), text_base_name(text))))
        return "single quotes around a $, which the shell has replaced";
    if (is_ambiguous(text + strcspn(text, "0123456789.,")))
        return "a point for decimals and no comma for thousands";
    if (!split(text, &rate))
        return setting->expected;
    drop_denominator(rate.after);
    return setting->take(&rate, tariff) ? NULL : setting->expected;
}

bool tariff_read(struct tariff_texts texts, const char *prefix, struct tariff *tariff,
                 struct short_text *fault)
{
    const struct setting settings[] = {
        {texts.price, "price", "ERGTOP_PRICE", take_price,
         "the price of a kWh, such as 0.30, '$0.30' or 0.30EUR"},
        {texts.carbon, "carbon", "ERGTOP_CARBON", take_carbon,
         "grams of CO2e for a kWh, from 0 to 10000"},
        {texts.pue, "pue", "ERGTOP_PUE", take_pue, "a factor from 1 to 10, such as 1.2"}};
    *tariff = (struct tariff){0};
    for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings);
         setting++) {
        const char *text = setting->given ? setting->given : getenv(setting->variable);
        if (!setting->given && !(text && *text))
            continue;
        const char *expected = find_fault(setting, text_skip_blanks(text), tariff);
        if (!expected)
            continue;
        *fault = short_text("%s%s needs %s, not '%.100s'", setting->given ? prefix : "",
                            setting->given ? setting->name : setting->variable, expected, text);
        return false;
    }
    return true;
}

bool tariff_is_given(const struct tariff *tariff)
{
    return tariff->has_price || tariff->has_carbon || tariff->pue > 0;
}

struct footprint tariff_apply(const struct tariff *tariff, double energy_j)
{
    double facility_j = tariff->pue > 0 ? energy_j * tariff->pue : NAN;
    double energy_kwh = (tariff->pue > 0 ? facility_j : energy_j) / JOULES_PER_KWH;
    return (struct footprint){.facility_energy_j = facility_j,
                              .cost = tariff->has_price ? energy_kwh * tariff->price_per_kwh : NAN,
                              .co2e_g =
                                  tariff->has_carbon ? energy_kwh * tariff->carbon_g_per_kwh : NAN};
}
