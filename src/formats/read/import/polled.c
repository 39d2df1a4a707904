#include "formats/read/import/polled.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/calendar.h"
#include "base/parse.h"

enum {
    LINES_AHEAD = 12,
    MOST_LINES_PER_SECOND = 1000,
    HOUR_S = 3600,
    DAY_S = 24 * HOUR_S
};

/* These sensors average over up to a second, so a shorter stall of a fast poller is no hole. */
static const double SHORTEST_HOLE_S = 1;
static const double YEAR_2001_S = 1e9;

static bool scan_clock(const char *text, const char *layout, struct log_time *time)
{
    struct tm clock = {.tm_year = 70, .tm_mday = 1};
    double fraction_s = 0;
    text = strptime(text, layout, &clock);
    if (!text || clock.tm_year < 70)
        return false;
    *time = (struct log_time){.has_date = strchr(layout, 'Y'), .has_fraction = *text == '.'};
    if (time->has_fraction && !scan_real(&text, &fraction_s))
        return false;
    time->seconds = (double)timegm(&clock) + fraction_s;
    return !*text && time->seconds < LATEST_MONOTONIC_S;
}

struct log_time log_time_parse(const char *text)
{
    /* Those of nvidia-smi, its dmon and tegrastats come first. */
    static const char *const layouts[] = {"%Y/%m/%d %T", "%Y%m%d %T",   "%m-%d-%Y %T",
                                          "%Y-%m-%d %T", "%Y-%m-%dT%T", "%T"};
    char copy[64];
    text_copy(copy, sizeof copy, text);
    if (strchr(copy, ','))
        *strchr(copy, ',') = '.';
    struct log_time time;
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (scan_clock(copy, layouts[i], &time))
            return time;
    }
    time = (struct log_time){calendar_parse_s(copy), true, true, strchr(copy, '.')};
    double unix_s = 0; /* or milliseconds */
    text = copy;
    if (scan_real(&text, &unix_s) && !*text)
        time.seconds = unix_s > 1e3 * YEAR_2001_S ? unix_s / 1e3 : unix_s;
    time.has_fraction |= unix_s > 1e3 * YEAR_2001_S;
    bool is_time = time.seconds > YEAR_2001_S && time.seconds < LATEST_MONOTONIC_S;
    return is_time ? time : (struct log_time){.seconds = NAN};
}

static double local_zone_s(const struct log_time *time)
{
    time_t shown = (time_t)time->seconds;
    struct tm clock;
    if (time->has_zone || !time->has_date || !gmtime_r(&shown, &clock))
        return 0;
    clock.tm_isdst = -1;
    return (double)(shown - mktime(&clock));
}

/* Keeps the time running across midnight, and across the start and end of summer time. */
static void follow_clock(struct polled *log, struct log_time *time)
{
    double step_s = time->seconds - log->zone_s - log->latest_s;
    if (!log->has_read || (time->has_date && step_s > HOUR_S / 2.0))
        log->zone_s = local_zone_s(time);
    else if (!time->has_date && step_s < -DAY_S / 2.0)
        log->zone_s -= DAY_S;
    else if (!time->has_zone && step_s > -HOUR_S - 1 &&
             step_s < 2 * log->latest_step_s + 1 - HOUR_S)
        log->zone_s -= HOUR_S;
    time->seconds -= log->zone_s;
    log->latest_step_s = log->has_read ? time->seconds - log->latest_s : 0;
    log->latest_s = time->seconds;
    log->has_read = true;
}

static bool read_ahead(struct polled *log, struct reader *reader, polled_reader *read_line)
{
    struct polled_line line;
    if (reader_failed(reader) || !read_line(reader, &line))
        return false;
    follow_clock(log, &line.time);
    if (ARRAY_APPEND(&log->ahead, &line))
        return true;
    snapshot_free(line.snapshot);
    return reader_fail(reader, ENOMEM);
}

/* How many lines have that time, from the one at `first` on. */
static size_t count_lines_at(struct polled *log, struct reader *reader, polled_reader *read_line,
                             size_t first, double seconds)
{
    size_t end = first;
    while ((end < log->ahead.count || read_ahead(log, reader, read_line)) &&
           log->ahead.items[end].time.seconds == seconds) {
        if (++end - first > MOST_LINES_PER_SECOND)
            return reader_refuse_line(reader, "has the same time as the %d samples before it",
                                      MOST_LINES_PER_SECOND);
    }
    return end - first;
}

/* Lines of one whole second are spread over it. A log begins and ends in the middle of one. */
static void date_second(struct polled *log, struct reader *reader, polled_reader *read_line)
{
    size_t first = log->dated_count;
    double second_s = log->ahead.items[first].time.seconds;
    size_t count = count_lines_at(log, reader, read_line, first, second_s);
    size_t after = count_lines_at(log, reader, read_line, first + count, second_s + 1);
    size_t before = log->last_second_count;
    double per_s = before && after ? (double)count : fmax((double)count, (double)(before + after));
    double start_s = before ? second_s : second_s + 1 - (double)count / per_s;
    for (size_t i = 0; i < count; i++)
        log->ahead.items[first + i].time.seconds = start_s + (double)i / per_s;
    log->last_second_count = after ? count : 0;
    log->dated_count += count;
}

static void date_lines(struct polled *log, struct reader *reader, polled_reader *read_line)
{
    while (log->dated_count < LINES_AHEAD && !reader_failed(reader) &&
           (log->dated_count < log->ahead.count || read_ahead(log, reader, read_line))) {
        const struct log_time *time = &log->ahead.items[log->dated_count].time;
        if (time->has_fraction || isnan(time->seconds))
            log->dated_count++;
        else
            date_second(log, reader, read_line);
    }
}

static bool refuse_without_interval(struct reader *reader, const char *fault)
{
    buffer_format(&reader->error, "'%s' %s; give the time between its samples, as in -i 1s",
                  reader->path, fault);
    return false;
}

/* The time from the latest sample to the next line, as either an interval or a hole. */
static bool find_step(struct polled *log, struct reader *reader, double *step_s, bool *is_hole)
{
    const struct polled_line *lines = log->ahead.items;
    double steps_s[LINES_AHEAD];
    for (size_t i = 0; i < LINES_AHEAD; i++) {
        double before_s = i && i < log->dated_count ? lines[i - 1].time.seconds : log->given_s;
        steps_s[i] = i < log->dated_count ? lines[i].time.seconds - before_s : NAN;
    }
    const double after_s[] = {steps_s[1], steps_s[2]};
    *step_s = isnan(steps_s[0]) ? reader->given_interval_s : steps_s[0];
    /* Cron may poll far more slowly than the tools that sample by themselves. */
    double steady_s = 0;
    for (size_t i = LINES_AHEAD - 2; i--;)
        steady_s = pace_is_steady(steps_s[i], &steps_s[i + 1]) ? steps_s[i] : steady_s;
    if (!(log->usual_s > 0))
        log->usual_s = fmax(pace_usual_s(steps_s, LINES_AHEAD, steady_s), reader->given_interval_s);
    if (pace_is_steady(*step_s, after_s))
        log->usual_s = *step_s;
    if (!(log->usual_s > 0))
        return refuse_without_interval(reader, "has times that show no steady pace");
    reader->input.place = lines->place;
    if (*step_s < -SHORTEST_HOLE_S)
        return reader_refuse_line(reader, "goes back in time; sort the lines by their times, or "
                                          "give each log as a file of its own");
    *is_hole = *step_s > fmax(pace_interval_s(&log->usual_s, *step_s, after_s), SHORTEST_HOLE_S);
    return true;
}

struct erg_snapshot *polled_next(struct reader *reader, polled_reader *read_line)
{
    struct polled *log = reader->state;
    date_lines(log, reader, read_line);
    if (!log->ahead.count || reader_failed(reader))
        return NULL;
    struct polled_line line = log->ahead.items[0];
    double step_s = 0;
    bool is_hole = false;
    if (isnan(line.time.seconds) && !(reader->given_interval_s > 0))
        refuse_without_interval(reader, "has no times");
    if (reader_failed(reader) || (log->has_given && !find_step(log, reader, &step_s, &is_hole)))
        return NULL;
    if (!log->has_given && log->ahead.count == 1)
        log->import.no_energy_cause = "the file has just one sample";
    ARRAY_REMOVE(&log->ahead, 0);
    log->dated_count--;
    log->given_s = step_s < 0 ? log->given_s : line.time.seconds;
    log->has_given = log->import.has_instants = true;
    if (line.time.has_date)
        snapshot_set_wall_time(line.snapshot, ns_of_written(round(line.time.seconds * 1e3) / 1e3));
    import_finish_sample(&log->import, line.snapshot, is_hole ? 0 : step_s, is_hole ? step_s : 0);
    return line.snapshot;
}

void polled_release(void *state)
{
    struct polled *log = state;
    ARRAY_EACH(const struct polled_line, line, &log->ahead)
        snapshot_free(line->snapshot);
    free(log->ahead.items);
    import_release(&log->import);
}
