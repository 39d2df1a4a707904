#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/array.h"
#include "base/text.h"

/* A digit must come first, as strtoull() would take a sign or a line break. */
static bool scan_digits(const char *text, int base, const char **cursor, uint64_t *value)
{
    if (!isxdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, base);
    if (end == text || errno)
        return false;
    *cursor = end;
    *value = number;
    return true;
}

bool scan_u64(const char **cursor, uint64_t *value)
{
    return scan_digits(text_skip_blanks(*cursor), 10, cursor, value);
}

bool scan_hex(const char **cursor, uint64_t *value)
{
    const char *text = text_skip_blanks(*cursor);
    const char *digits = text_after(text, "0x");
    return scan_digits(digits ? digits : text, 16, cursor, value);
}

/* strtod_l() would also take a sign, "inf", "nan" and hexadecimal, so those are refused first. */
bool scan_real(const char **cursor, double *value)
{
    const char *text = text_skip_blanks(*cursor);
    if (!isdigit((unsigned char)text[*text == '.']) || text_after(text, "0x") ||
        text_after(text, "0X"))
        return false;
    /* The program that loads the library may have a locale with a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end;
    double number = strtod_l(text, &end, plain);
    freelocale(plain);
    if (!isfinite(number))
        return false;
    *value = number;
    *cursor = end;
    return true;
}

bool parse_u64(const char *text, uint64_t *value)
{
    return scan_u64(&text, value) && !*text;
}

bool parse_i64(const char *text, int64_t *value)
{
    text = text_skip_blanks(text);
    bool negative = *text == '-';
    uint64_t magnitude;
    if (!scan_digits(text + negative, 10, &text, &magnitude) || *text || magnitude > INT64_MAX)
        return false;
    *value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

bool parse_hex(const char *text, uint64_t *value)
{
    return scan_hex(&text, value) && !*text;
}

int parse_numbered(const char *name, const char *prefix, const char *suffix)
{
    const char *rest = text_after(name, prefix);
    uint64_t number;
    if (!rest || !scan_digits(rest, 10, &rest, &number) || number > INT_MAX)
        return -1;
    return text_equal(rest, suffix) ? (int)number : -1;
}

const char *find_line_value(const char *lines, const char *key)
{
    for (const char *line = lines; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        const char *value = text_after(line, key);
        if (value)
            return text_skip_blanks(value);
    }
    return NULL;
}

bool find_line_u64(const char *lines, const char *key, uint64_t *value)
{
    const char *text = find_line_value(lines, key);
    return text && scan_u64(&text, value) && strchr(" \t\r\n", *text);
}

bool find_line_text(const char *lines, const char *key, char *out, unsigned size)
{
    const char *text = find_line_value(lines, key);
    if (!text)
        return false;
    text_format(out, size, "%.*s", (int)strcspn(text, "\r\n"), text);
    return *out != '\0';
}

uint64_t load_little_endian(const void *bytes, unsigned offset, unsigned width)
{
    const unsigned char *field = (const unsigned char *)bytes + offset;
    uint64_t value = 0;
    while (width--)
        value = value << 8 | field[width];
    return value;
}

bool parse_duration(const char *text, double *duration_s)
{
    static const struct time_unit {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1e-3},  {"ms", 1e-3}, {"s", 1},    {"m", 60},
                 {"min", 60}, {"h", 3600},  {"d", 86400}};
    double number;
    if (!scan_real(&text, &number) || number <= 0)
        return false;
    const char *suffix = text_skip_blanks(text);
    const struct time_unit *unit = TABLE_FIND(units, &suffix, order_texts);
    if (unit)
        *duration_s = number * unit->seconds;
    return unit;
}
