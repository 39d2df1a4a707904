/*
 * A log whose lines tell the power at one instant, by the local clock or with no times at all.
 * Energy is counted from the first line to the last, by trapezoids.
 */
#pragma once

#include "formats/read/import/import.h"

struct log_time {
    double seconds; /* as the clock showed them, from 1970 or from midnight; NaN for none */
    bool has_date;
    bool has_zone;
    bool has_fraction;
};

/* As the logs write it, or `date` does. Its seconds are NaN for any other text. */
struct log_time log_time_parse(const char *text);

struct polled_line {
    struct erg_snapshot *snapshot;
    struct log_time time;
    struct line_place place;
};

/* The first member of such a format's state. */
struct polled {
    struct import import;
    ARRAY(struct polled_line) ahead;
    size_t dated_count;       /* of those, the lines whose time is final */
    size_t last_second_count; /* the lines in the second before the next line's */
    double latest_s;          /* of the line that was read last */
    double latest_step_s;
    double zone_s;  /* what is taken off the clock's times */
    double given_s; /* the time of the latest sample */
    double usual_s;
    bool has_read;
    bool has_given;
};

/* Gives false at the end, and once the reader has failed. */
typedef bool polled_reader(struct reader *reader, struct polled_line *line);

/* For the format's `next_sample` and `release`. */
struct erg_snapshot *polled_next(struct reader *reader, polled_reader *read_line);
void polled_release(void *state);
