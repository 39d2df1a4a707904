#include "formats/write/human.h"

#include <math.h>

#include "base/array.h"
#include "base/text.h"

static void write_scaled(struct human_text *out, double number, double step,
                         const char *const units[5])
{
    int power = 0;
    for (; power < 4 && fabs(number) >= 999.5; power++)
        number /= step;
    bool is_whole = fabs(number) >= 99.95 || (step == 1024 && power == 0);
    text_format(out->text, sizeof out->text, "%.*f %s", is_whole ? 0 : 1, number, units[power]);
}

struct human_text human_number(enum unit unit, double number)
{
    static const char *const bytes[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    static const char *const traffic[] = {"B/s", "KiB/s", "MiB/s", "GiB/s", "TiB/s"};
    static const char *const joules[] = {"J", "kJ", "MJ", "GJ", "TJ"};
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
        write_scaled(&out, number, 1024, unit == UNIT_BYTES ? bytes : traffic);
    else if (unit == UNIT_JOULES)
        write_scaled(&out, number, 1000, joules);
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
static struct human_text with_digits(double number, int digits, const char *unit)
{
    enum {
        MOST_DECIMALS = 4
    };
    struct human_text out = {"-"};
    if (!(fabs(number) < 1e14))
        return out;
    bool is_tiny = number != 0 && fabs(number) < 0.001;
    number *= is_tiny ? 1e6 : 1;
    int decimals = number == 0 ? 0 : digits - 1 - (int)floor(log10(fabs(number)));
    decimals = (int)fmin(fmax(decimals, 0), MOST_DECIMALS);
    long long scale = llround(pow(10, decimals));
    long long scaled = llround(fabs(number) * (double)scale);
    text_format(out.text, sizeof out.text, "%s%lld%s%.*lld %s%s", number < 0 && scaled ? "-" : "",
                scaled / scale, decimals ? "." : "", decimals, scaled % scale, is_tiny ? "u" : "",
                unit);
    return out;
}

struct human_text human_joules(double joules)
{
    return with_digits(joules, 4, "J");
}

struct human_text human_uncertainty(double joules)
{
    return with_digits(joules, 2, "J");
}

struct human_text human_seconds(double duration_s)
{
    return with_digits(duration_s, 4, "s");
}

struct human_text human_duration(double duration_s)
{
    struct human_text out;
    long long seconds = llround(duration_s);
    text_format(out.text, sizeof out.text, "%lld:%02lld:%02lld", seconds / 3600, seconds / 60 % 60,
                seconds % 60);
    return out;
}
