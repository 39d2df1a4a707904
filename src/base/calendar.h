/* Instants on the wall clock, as text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct calendar_text {
    char text[48];
};

/* The seconds since 1970 of a time in RFC 3339; NaN for any other text, and for NULL. */
double calendar_parse_s(const char *text);

/* RFC 3339 in UTC, to the microsecond. */
struct calendar_text calendar_text(int64_t wall_ns);

/* One end of a range of time. All zeroes is open. */
struct time_bound {
    double seconds; /* since 1970, or else since the recording began */
    bool is_wall;
    bool is_given;
};

/*
 * "90s", "1:30", "0:01:30", RFC 3339, or a plain date, which is its first instant in the local
 * zone. A bare number but 0 could be of any unit, so is none.
 */
bool calendar_parse_bound(const char *text, struct time_bound *bound);
