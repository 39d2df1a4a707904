#include "base/parse.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

static unsigned digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return (unsigned)(digit - '0');
    if (digit >= 'a' && digit <= 'f')
        return (unsigned)(digit - 'a' + 10);
    if (digit >= 'A' && digit <= 'F')
        return (unsigned)(digit - 'A' + 10);
    return UINT_MAX;
}

static bool scan_digits(const char *text, unsigned base, const char **end, uint64_t *value)
{
    if (digit_value(*text) >= base)
        return false;
    uint64_t sum = 0;
    for (; digit_value(*text) < base; text++) {
        if (__builtin_mul_overflow(sum, base, &sum) ||
            __builtin_add_overflow(sum, digit_value(*text), &sum))
            return false;
    }
    *end = text;
    *value = sum;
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

/* Reads "e-5" if it is there. */
static int scan_exponent(const char **cursor)
{
    const char *text = *cursor;
    if (*text != 'e' && *text != 'E')
        return 0;
    int sign = text[1] == '-' ? -1 : 1;
    text += text[1] == '-' || text[1] == '+' ? 2 : 1;
    uint64_t magnitude;
    if (!scan_digits(text, 10, &text, &magnitude) || magnitude > 300)
        return 0;
    *cursor = text;
    return sign * (int)magnitude;
}

bool scan_real(const char **cursor, double *value)
{
    const char *text = text_skip_blanks(*cursor);
    if (digit_value(text[*text == '.']) >= 10)
        return false;

    double digits = 0;
    int exponent = 0;
    for (; digit_value(*text) < 10; text++)
        digits = digits * 10 + digit_value(*text);
    if (*text == '.') {
        for (text++; digit_value(*text) < 10; text++, exponent--)
            digits = digits * 10 + digit_value(*text);
    }
    exponent += scan_exponent(&text);

    double power = 1;
    for (int i = 0; i < exponent || i < -exponent; i++)
        power *= 10;
    double number = exponent < 0 ? digits / power : digits * power;
    if (!isfinite(number) || !isfinite(power))
        return false;
    *value = number;
    *cursor = text;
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
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1e-3}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    double number;
    if (!scan_real(&text, &number) || number <= 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_equal(text_skip_blanks(text), units[i].suffix)) {
            *duration_s = number * units[i].seconds;
            return true;
        }
    }
    return false;
}
