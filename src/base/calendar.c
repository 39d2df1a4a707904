#include "base/calendar.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/duration.h"
#include "base/parse.h"
#include "base/text.h"

struct calendar_text calendar_text(int64_t wall_ns)
{
    struct calendar_text out;
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    struct tm utc;
    size_t length = gmtime_r(&seconds, &utc)
                        ? strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &utc)
                        : 0;
    text_format(out.text + length, sizeof out.text - length, ".%06" PRId64 "Z",
                wall_ns % NS_PER_S / NS_PER_US);
    return out;
}

/* NaN unless the text is a zone and nothing else. */
static double parse_zone_s(const char *text)
{
    if (text_equal(text, "Z") || text_equal(text, "z") || text_equal(text, " UTC"))
        return 0;
    if (*text != '+' && *text != '-')
        return NAN;
    struct tm offset = {0};
    const char *end = strptime(text + 1, strchr(text, ':') ? "%H:%M" : "%H%M", &offset);
    if (!end || *end)
        return NAN;
    return (*text == '-' ? -60.0 : 60.0) * (offset.tm_hour * 60 + offset.tm_min);
}

/* Gives what follows the date, or NULL. strptime() alone would take 30 February. */
static const char *scan_date(const char *text, struct tm *date)
{
    text = text ? strptime(text, "%Y-%m-%d", date) : NULL;
    int day = date->tm_mday;
    timegm(date);
    return date->tm_mday == day ? text : NULL;
}

/* Where clocks change at midnight, a day has none or two, and mktime() would choose by chance. */
static double parse_local_day_s(const char *text)
{
    const time_t quarter_hour_s = 900, farthest_zone_s = 100 * quarter_hour_s;
    struct tm date = {0}, local;
    text = scan_date(text, &date);
    if (!text || *text)
        return NAN;
    tzset();
    time_t midnight = timegm(&date), first = midnight - farthest_zone_s;
    while (localtime_r(&first, &local) && timegm(&local) < midnight)
        first += quarter_hour_s;
    return (double)first;
}

double calendar_parse_s(const char *text)
{
    struct tm utc = {0};
    text = scan_date(text, &utc);
    if (!text || (*text != 'T' && *text != ' '))
        return NAN;
    text = strptime(text + 1, "%H:%M:%S", &utc);
    double fraction_s = 0;
    if (!text || (*text == '.' && !scan_real(&text, &fraction_s)))
        return NAN;
    return (double)timegm(&utc) + fraction_s - parse_zone_s(text);
}

static bool parse_clock(const char *text, double *seconds)
{
    *seconds = 0;
    for (int part = 0; part < 3; part++, text++) {
        double number;
        if (!scan_real(&text, &number))
            return false;
        *seconds = *seconds * 60 + number;
        if (*text != ':')
            return !*text && (part || number == 0);
    }
    return false;
}

bool calendar_parse_bound(const char *text, struct time_bound *bound)
{
    *bound = (struct time_bound){fmax(calendar_parse_s(text), parse_local_day_s(text)), true, true};
    bound->is_wall = !isnan(bound->seconds);
    bool is_0 = *text == '0' && text_lists("0s 0ms 0m 0h 0d", ' ', text);
    if (bound->is_wall || parse_clock(is_0 ? "0" : text, &bound->seconds))
        return true;
    return strpbrk(text, "smhd") && parse_duration(text, &bound->seconds);
}
