#include "formats/write/human.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

enum {
    MOST_MONEY_DECIMALS = 12
};
static const double LARGEST = 1e14;
static const double SECONDS_PER_HOUR = 3600;
/* A result is in kWh from here on. */
static const double LARGE_J = JOULES_PER_KWH / 10;

static void write_bytes(struct human_text *out, double number, const char *suffix)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t power = 0;
    for (; power + 1 < COUNT_OF(units) && fabs(number) >= 999.5; power++)
        number /= 1024;
    bool is_whole = fabs(number) >= 99.95 || power == 0;
    text_format(out->text, sizeof out->text, "%.*f %s%s", is_whole ? 0 : 1, number, units[power],
                suffix);
}

/* Seven columns at most, as the live view has no more. */
static void write_energy(struct human_text *out, double joules)
{
    static const char *const large[] = {"kWh", "MWh", "GWh", "TWh"};
    double number = joules / JOULES_PER_KWH;
    if (fabs(number) < 1) {
        bool is_kilo = fabs(joules) >= 999.5;
        number = is_kilo ? joules / 1000 : joules;
        text_format(out->text, sizeof out->text, "%.*f %s", fabs(number) < 99.95, number,
                    is_kilo ? "kJ" : "J");
        return;
    }
    size_t power = 0;
    for (; power + 1 < COUNT_OF(large) && fabs(number) >= 999.5; power++)
        number /= 1000;
    text_format(out->text, sizeof out->text, "%.*f %s", fabs(number) < 9.95, number, large[power]);
}

struct human_text human_number(enum unit unit, double number)
{
    static const struct {
        double scale;
        int decimals;
        const char *suffix;
    } plain[] = {
        [UNIT_COUNT] = {1, 0, ""},        [UNIT_RATIO] = {100, 0, "%"},
        [UNIT_CORES] = {100, 0, "%"},     [UNIT_SECONDS] = {1, 2, " s"},
        [UNIT_PER_SECOND] = {1, 0, "/s"}, [UNIT_HERTZ] = {1e-6, 0, " MHz"},
        [UNIT_WATTS] = {1, 1, " W"},      [UNIT_CELSIUS] = {1, 0, " C"},
        [UNIT_RPM] = {1, 0, " rpm"},      [UNIT_VOLTS] = {1, 3, " V"},
    };
    struct human_text out = {"-"};
    if (!isfinite(number))
        return out;
    if (unit == UNIT_BYTES || unit == UNIT_BYTES_PER_SECOND)
        write_bytes(&out, number, unit == UNIT_BYTES ? "" : "/s");
    else if (unit == UNIT_JOULES)
        write_energy(&out, number);
    else if (unit == UNIT_SECONDS && number >= SECONDS_PER_HOUR)
        out = human_seconds(number);
    else if (unit == UNIT_WATTS && number >= 0.005 && number < 0.995)
        text_format(out.text, sizeof out.text, "%.2f W", number);
    else if (unit < COUNT_OF(plain) && plain[unit].suffix)
        text_format(out.text, sizeof out.text, "%.*f%s", plain[unit].decimals,
                    number * plain[unit].scale, plain[unit].suffix);
    return out;
}

struct human_text human_pair(enum unit unit, double number, double limit)
{
    static const double MIB = 1 << 20, GIB = 1 << 30;
    double scale = 1;
    const char *symbol = "W";
    if (unit == UNIT_HERTZ) {
        scale = 1e6;
        symbol = "MHz";
    } else if (unit == UNIT_BYTES) {
        scale = limit >= GIB ? GIB : MIB;
        symbol = limit >= GIB ? "GiB" : "MiB";
    }
    int decimals = (scale == GIB || unit == UNIT_WATTS) && limit / scale < 99.95;
    struct human_text first = {"-"}, out;
    if (isfinite(number))
        text_format(first.text, sizeof first.text, "%.*f", decimals, number / scale);
    text_format(out.text, sizeof out.text, "%s/%.*f %s", first.text, decimals, limit / scale,
                symbol);
    return out;
}

/* The point is the same in every locale, as a host program may have set its own. */
static struct human_text with_decimals(double number, int decimals)
{
    struct human_text out;
    long long scale = llround(pow(10, decimals));
    long long scaled = llround(fabs(number) * (double)scale);
    text_format(out.text, sizeof out.text, "%s%lld%s%.*lld", number < 0 && scaled ? "-" : "",
                scaled / scale, decimals ? "." : "", decimals, scaled % scale);
    return out;
}

static int decimals_for(double number, int digits, int least, int most)
{
    double decimals = number == 0 ? 0 : digits - 1 - floor(log10(fabs(number)));
    return (int)fmin(fmax(decimals, least), most);
}

static struct human_text with_digits(double number, int digits, const char *unit)
{
    struct human_text out = {"-"};
    if (!(fabs(number) < LARGEST))
        return out;
    bool is_tiny = number != 0 && fabs(number) < 0.001;
    number *= is_tiny ? 1e6 : 1;
    text_format(out.text, sizeof out.text, "%s %s%s",
                with_decimals(number, decimals_for(number, digits, 0, 4)).text, is_tiny ? "u" : "",
                unit);
    return out;
}

static struct human_text energy_with_digits(double joules, int digits)
{
    return fabs(joules) >= LARGE_J ? with_digits(joules / JOULES_PER_KWH, digits, "kWh")
                                   : with_digits(joules, digits, "J");
}

struct human_text human_joules(double joules)
{
    return energy_with_digits(joules, 4);
}

struct human_text human_uncertainty(double joules)
{
    return energy_with_digits(joules, 2);
}

struct human_text human_uncertainty_of(double uncertainty_j, double energy_j)
{
    double uncertainty_kwh = uncertainty_j / JOULES_PER_KWH;
    return fabs(energy_j) >= LARGE_J && uncertainty_kwh >= 0.001
               ? with_digits(uncertainty_kwh, 2, "kWh")
               : human_uncertainty(uncertainty_j);
}

struct human_text human_seconds(double duration_s)
{
    return duration_s >= SECONDS_PER_HOUR ? with_digits(duration_s / SECONDS_PER_HOUR, 4, "h")
                                          : with_digits(duration_s, 4, "s");
}

struct human_text human_rate(double number)
{
    struct human_text out = with_decimals(number, decimals_for(number, 6, 1, MOST_MONEY_DECIMALS));
    char *end = out.text + strlen(out.text);
    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
    return out;
}

static struct human_text with_currency(const struct tariff *tariff, const char *amount)
{
    struct human_text out;
    const char *currency = tariff->currency;
    size_t length = strlen(currency);
    if (tariff->currency_leads && length)
        text_format(out.text, sizeof out.text, "%s%s%s", currency,
                    isalpha((unsigned char)currency[length - 1]) ? " " : "", amount);
    else
        text_format(out.text, sizeof out.text, "%s%s%s", amount, length ? " " : "", currency);
    return out;
}

struct human_text human_cost(const struct tariff *tariff, double cost)
{
    if (!(fabs(cost) < LARGEST))
        return (struct human_text){"-"};
    return with_currency(tariff,
                         with_decimals(cost, decimals_for(cost, 3, 2, MOST_MONEY_DECIMALS)).text);
}

struct human_text human_price(const struct tariff *tariff)
{
    struct human_text price = human_rate(tariff->price_per_kwh);
    const char *point = strchr(price.text, '.');
    return with_currency(tariff, TEXT("%s%s", price.text, point && !point[2] ? "0" : ""));
}

struct human_text human_grams(double mass_g)
{
    if (mass_g >= 1e6)
        return with_digits(mass_g / 1e6, 3, "t");
    return mass_g >= 1e3 ? with_digits(mass_g / 1e3, 3, "kg") : with_digits(mass_g, 3, "g");
}

struct human_text human_duration(double duration_s)
{
    struct human_text out;
    long long seconds = llround(duration_s);
    text_format(out.text, sizeof out.text, "%lld:%02lld:%02lld", seconds / 3600, seconds / 60 % 60,
                seconds % 60);
    return out;
}
