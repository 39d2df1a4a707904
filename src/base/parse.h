/* Strict number parsing: no locale, no overflow, no sign where none belongs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These skip leading blanks, read one number and move *cursor past it. */
bool scan_u64(const char **cursor, uint64_t *value);
bool scan_hex(const char **cursor, uint64_t *value); /* "0x" is optional */
bool scan_real(const char **cursor, double *value);  /* unsigned, as in "6.103515625e-5" */

/* These accept a text that is one number and nothing else. */
bool parse_u64(const char *text, uint64_t *value);
bool parse_i64(const char *text, int64_t *value);
bool parse_hex(const char *text, uint64_t *value);

/* A time above 0, such as "250ms", "2s" or "1m". A bare number is of milliseconds. */
bool parse_duration(const char *text, double *duration_s);

/* The N of a name that is exactly prefix, N, suffix, such as "temp12_input"; else -1. */
int parse_numbered(const char *name, const char *prefix, const char *suffix);

/* In lines such as "KEY=value" or "Key:  value": what follows the first line's `key`, or NULL. */
const char *find_line_value(const char *lines, const char *key);
bool find_line_u64(const char *lines, const char *key, uint64_t *value);
bool find_line_text(const char *lines, const char *key, char *out, unsigned size);

/* Little-endian fields of binary tables. */
uint64_t load_little_endian(const void *bytes, unsigned offset, unsigned width);
