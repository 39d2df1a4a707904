#include "analysis/fit/timeline.h"

#include <math.h>
#include <stdlib.h>

void fit_backlog_forget(struct fit_backlog *backlog, int64_t before_bin)
{
    size_t kept = 0;
    ARRAY_EACH(const struct fit_mark, mark, &backlog->marks)
        if (mark->bin >= before_bin)
            backlog->marks.items[kept++] = *mark;
    backlog->marks.count = kept;

    kept = 0;
    ARRAY_EACH(const struct fit_span, span, &backlog->spans)
        if (span->to_ns > before_bin * FIT_BIN_NS)
            backlog->spans.items[kept++] = *span;
    backlog->spans.count = kept;
}

int64_t fit_backlog_next_bin(const struct fit_backlog *backlog, int64_t bin)
{
    int64_t next = INT64_MAX;
    ARRAY_EACH(const struct fit_mark, mark, &backlog->marks)
        if (mark->bin >= bin && mark->bin < next)
            next = mark->bin;
    ARRAY_EACH(const struct fit_span, span, &backlog->spans)
        if (span->to_ns > bin * FIT_BIN_NS)
            next = min_ns(next, max_ns(bin, span->from_ns / FIT_BIN_NS));
    return next;
}

/* Fills a bin from its end. While there are no shares yet, it only counts. */
static void place(struct fit_timeline *timeline, size_t bin, uint32_t slot, float share)
{
    if (timeline->shares)
        timeline->shares[--timeline->starts[bin]] =
            (struct fit_share){.slot = slot, .share = share};
    else
        timeline->starts[bin]++;
}

static void place_span(struct fit_timeline *timeline, const struct fit_span *span)
{
    int64_t origin_ns = timeline->first_bin * FIT_BIN_NS;
    int64_t from_ns = max_ns(span->from_ns - origin_ns, 0);
    int64_t to_ns = min_ns(span->to_ns - origin_ns, (int64_t)timeline->bin_count * FIT_BIN_NS);
    while (from_ns < to_ns) {
        int64_t bin = from_ns / FIT_BIN_NS;
        int64_t end_ns = min_ns(to_ns, (bin + 1) * FIT_BIN_NS);
        place(timeline, (size_t)bin, span->slot, (float)(end_ns - from_ns) / (float)FIT_BIN_NS);
        from_ns = end_ns;
    }
}

static void place_all(struct fit_timeline *timeline, const struct fit_backlog *backlog)
{
    ARRAY_EACH(const struct fit_mark, mark, &backlog->marks) {
        int64_t bin = mark->bin - timeline->first_bin;
        if (bin >= 0 && bin < (int64_t)timeline->bin_count)
            place(timeline, (size_t)bin, mark->slot, mark->share);
    }
    ARRAY_EACH(const struct fit_span, span, &backlog->spans)
        place_span(timeline, span);
    for (size_t bin = 0; bin < timeline->bin_count; bin++)
        place(timeline, bin, OUTSIDE_SLOT, 0);
}

static void balance_bin(struct fit_share *shares, size_t count)
{
    double sum = 0;
    for (size_t i = 1; i < count; i++)
        sum += shares[i].share;
    if (sum < 1 - 1e-6) { /* any less is the rounding of floats, and no time outside */
        shares[0].share = (float)(1 - sum);
        return;
    }
    for (size_t i = 1; i < count; i++)
        shares[i].share = (float)(shares[i].share / sum);
}

bool fit_timeline_build(struct fit_timeline *timeline, const struct fit_backlog *backlog,
                        int64_t from_bin, int64_t to_bin)
{
    size_t count = (size_t)(to_bin - from_bin);
    size_t *starts = calloc(count + 1, sizeof *starts);
    *timeline = (struct fit_timeline){.first_bin = from_bin,
                                      .bin_count = count,
                                      .starts = starts,
                                      .predicted_mj = calloc(count + 1, sizeof(double))};
    if (!starts || !timeline->predicted_mj)
        return false;

    place_all(timeline, backlog);
    for (size_t bin = 0; bin < count; bin++)
        starts[bin + 1] += starts[bin];
    timeline->shares = calloc(starts[count] + 1, sizeof *timeline->shares);
    if (!timeline->shares)
        return false;
    place_all(timeline, backlog);
    for (size_t bin = 0; bin < count; bin++)
        balance_bin(timeline->shares + starts[bin], starts[bin + 1] - starts[bin]);
    return true;
}

void fit_timeline_release(struct fit_timeline *timeline)
{
    free(timeline->starts);
    free(timeline->shares);
    free(timeline->predicted_mj);
}

static double within(const struct fit_timeline *timeline, double time_ms)
{
    double last_ms = (double)timeline->bin_count - 1e-9;
    if (time_ms < 0)
        return 0;
    return time_ms < last_ms ? time_ms : last_ms;
}

static void add_bins(const struct fit_timeline *timeline, size_t from, size_t to, double scale,
                     double *columns)
{
    for (size_t i = timeline->starts[from]; i < timeline->starts[to]; i++)
        columns[timeline->shares[i].column] += scale * timeline->shares[i].share;
}

void fit_timeline_add_columns(const struct fit_timeline *timeline, double from_ms, double to_ms,
                              double scale, double *columns)
{
    double low_ms = within(timeline, fmin(from_ms, to_ms));
    double high_ms = within(timeline, fmax(from_ms, to_ms));
    size_t first = (size_t)low_ms;
    size_t last = (size_t)high_ms;
    if (to_ms < from_ms)
        scale = -scale;
    add_bins(timeline, first, last, scale, columns);
    add_bins(timeline, first, first + 1, -scale * (low_ms - (double)first), columns);
    add_bins(timeline, last, last + 1, scale * (high_ms - (double)last), columns);
}

void fit_timeline_add_shares(const struct fit_timeline *timeline, struct fit_window window,
                             double scale, double *columns)
{
    fit_timeline_add_columns(timeline, window.from_ms, window.to_ms,
                             scale / (window.to_ms - window.from_ms), columns);
}

void fit_timeline_predict(struct fit_timeline *timeline, const double *watts)
{
    for (size_t bin = 0; bin < timeline->bin_count; bin++) {
        double bin_w = 0;
        for (size_t i = timeline->starts[bin]; i < timeline->starts[bin + 1]; i++)
            bin_w += timeline->shares[i].share * watts[timeline->shares[i].column];
        timeline->predicted_mj[bin + 1] = timeline->predicted_mj[bin] + bin_w;
    }
}

static double predicted_until(const struct fit_timeline *timeline, double time_ms)
{
    time_ms = within(timeline, time_ms);
    int bin = (int)time_ms;
    const double *mj = timeline->predicted_mj + bin;
    return mj[0] + (time_ms - bin) * (mj[1] - mj[0]);
}

double fit_timeline_mean_w(const struct fit_timeline *timeline, struct fit_window window)
{
    return (predicted_until(timeline, window.to_ms) - predicted_until(timeline, window.from_ms)) /
           (window.to_ms - window.from_ms);
}
