#include "analysis/fit/timeline.h"

#include <math.h>
#include <stdlib.h>

/* In blurs, how long before an edge a decay still matters. */
static const double INERTIA_REACH = 2.5;

void fit_backlog_forget(struct fit_backlog *backlog, int64_t before_bin)
{
    ARRAY_KEEP(const struct fit_mark, mark, &backlog->marks, mark->bin >= before_bin);
    ARRAY_KEEP(const struct fit_span, span, &backlog->spans, span->to_ns > before_bin * FIT_BIN_NS);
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
static void place(struct fit_timeline *timeline, size_t bin, const struct fit_mark *mark)
{
    if (!timeline->shares) {
        timeline->starts[bin]++;
        return;
    }
    float length = mark->middle < 0 || mark->share > 1 ? 1 : mark->share;
    float from = mark->middle < length / 2 ? 0 : mark->middle - length / 2;
    from = from + length > 1 ? 1 - length : from;
    timeline->shares[--timeline->starts[bin]] =
        (struct fit_share){mark->slot,    mark->slot, mark->weight * mark->share, mark->share, from,
                           from + length, mark->calls};
}

static void place_span(struct fit_timeline *timeline, const struct fit_span *span)
{
    int64_t origin_ns = timeline->first_bin * FIT_BIN_NS;
    int64_t from_ns = max_ns(span->from_ns - origin_ns, 0);
    int64_t to_ns = min_ns(span->to_ns - origin_ns, (int64_t)timeline->bin_count * FIT_BIN_NS);
    struct fit_mark mark = {.slot = span->slot, .weight = span->weight};
    while (from_ns < to_ns) {
        int64_t bin = from_ns / FIT_BIN_NS;
        int64_t end_ns = min_ns(to_ns, (bin + 1) * FIT_BIN_NS);
        mark.share = (float)(end_ns - from_ns) / (float)FIT_BIN_NS;
        mark.middle = (float)(from_ns % FIT_BIN_NS) / (float)FIT_BIN_NS + mark.share / 2;
        mark.calls = span->calls * (float)(end_ns - from_ns) / (float)(span->to_ns - span->from_ns);
        place(timeline, (size_t)bin, &mark);
        from_ns = end_ns;
    }
}

static void place_all(struct fit_timeline *timeline, const struct fit_backlog *backlog)
{
    ARRAY_EACH(const struct fit_mark, mark, &backlog->marks) {
        int64_t bin = mark->bin - timeline->first_bin;
        if (bin >= 0 && bin < (int64_t)timeline->bin_count)
            place(timeline, (size_t)bin, mark);
    }
    ARRAY_EACH(const struct fit_span, span, &backlog->spans)
        place_span(timeline, span);
    for (size_t bin = 0; bin < timeline->bin_count; bin++)
        place(timeline, bin, &(struct fit_mark){.slot = OUTSIDE_SLOT, .middle = -1});
}

/* Single calls cannot lie closer together than end to end, so these are many calls each. */
static bool is_interleaved(const struct fit_share *shares, size_t count, double sum)
{
    double first = 0;
    double second = 0;
    for (size_t i = 1; i < count; i++) {
        double middle = (shares[i].from + shares[i].to) / 2;
        first += shares[i].share * middle;
        second += shares[i].share * (middle * middle + shares[i].share * shares[i].share / 12);
    }
    return second - first * first / sum < 0.9 * sum * sum * sum / 12;
}

/* As wide as its mean instant allows. */
static void spread(struct fit_share *share)
{
    float room = fminf(share->from, 1 - share->to);
    share->from -= room;
    share->to += room;
}

/* Paths that fill the bin overlap the others, and split only the time of those with them. */
static bool split_with_whole(struct fit_share *shares, size_t count)
{
    double whole_count = 0;
    double others = 0;
    for (size_t i = 1; i < count; i++) {
        bool is_whole = shares[i].marked > NEARLY_WHOLE_BIN;
        whole_count += is_whole ? shares[i].marked : 0;
        others += is_whole ? 0 : shares[i].marked;
    }
    if (whole_count < 1 || others > 1)
        return false;
    double part = 1 / (whole_count + 1);
    for (size_t i = 1; i < count; i++) {
        bool is_whole = shares[i].marked > NEARLY_WHOLE_BIN;
        shares[i].share *= (float)(is_whole ? (1 - others * part) / whole_count : part);
    }
    return true;
}

static void balance_bin(struct fit_share *shares, size_t count)
{
    double sum = 0;
    for (size_t i = 1; i < count; i++)
        sum += shares[i].share;
    if (count > 2 && is_interleaved(shares, count, sum))
        for (size_t i = 1; i < count; i++)
            spread(&shares[i]);
    if (sum < 1 - 1e-6) { /* any less is the rounding of floats, and no time outside */
        shares[0].share = shares[0].marked = (float)(1 - sum);
        return;
    }
    if (split_with_whole(shares, count))
        return;
    for (size_t i = 1; i < count; i++)
        shares[i].share = (float)(shares[i].share / sum);
}

bool fit_timeline_build(struct fit_timeline *timeline, const struct fit_backlog *backlog,
                        int64_t from_bin, int64_t to_bin)
{
    size_t count = (size_t)(to_bin - from_bin);
    size_t *starts = calloc(count + 1, sizeof *starts);
    *timeline = (struct fit_timeline){.first_bin = from_bin, .bin_count = count, .starts = starts};
    if (!starts)
        return false;

    place_all(timeline, backlog);
    for (size_t bin = 0; bin < count; bin++)
        starts[bin + 1] += starts[bin];
    timeline->shares = calloc(starts[count] + 1, sizeof *timeline->shares);
    if (!timeline->shares)
        return false;
    place_all(timeline, backlog);
    return true;
}

void fit_timeline_balance(struct fit_timeline *timeline)
{
    const size_t *starts = timeline->starts;
    for (size_t bin = 0; bin < timeline->bin_count; bin++)
        balance_bin(timeline->shares + starts[bin], starts[bin + 1] - starts[bin]);
}

void fit_timeline_release(struct fit_timeline *timeline)
{
    free(timeline->starts);
    free(timeline->shares);
}

/* How much of a blurred edge lies after an instant that is `ahead` blurs before its middle. */
static double edge(double ahead)
{
    if (fabs(ahead) >= 1)
        return ahead > 0;
    return 0.5 + ahead - ahead * fabs(ahead) / 2;
}

static double weight_at(struct fit_window window, double time_ms)
{
    return edge((window.to_ms - time_ms) / window.blur_ms) -
           edge((window.from_ms - time_ms) / window.blur_ms);
}

/* The integral of the same for a decay, in time constants. Its mean delay is taken out. */
static double decayed(double ahead)
{
    return ahead > -1 ? ahead + exp(-ahead - 1) : 0;
}

static double weight_of(struct fit_window window, size_t bin, const struct fit_share *share)
{
    double from_ms = (double)bin + share->from;
    double to_ms = fmax((double)bin + share->to, from_ms + 1e-4);
    if (window.blur_ms > WIDEST_INERTIA_MS)
        return weight_at(window, (from_ms + to_ms) / 2);
    double rate = sqrt(6) / window.blur_ms;
    double edge_ms[] = {window.to_ms, window.from_ms};
    double passed[2];
    for (size_t i = 0; i < 2; i++) {
        if (edge_ms[i] - to_ms > INERTIA_REACH * window.blur_ms)
            passed[i] = 1;
        else
            passed[i] =
                (decayed(rate * (edge_ms[i] - from_ms)) - decayed(rate * (edge_ms[i] - to_ms))) /
                (rate * (to_ms - from_ms));
    }
    return passed[0] - passed[1];
}

double fit_timeline_add_shares(const struct fit_timeline *timeline, struct fit_window window,
                               double *columns)
{
    double end_ms = fmin(window.to_ms + window.blur_ms, (double)timeline->bin_count);
    double scale = 1 / (window.to_ms - window.from_ms);
    double before_ms = window.blur_ms * (window.blur_ms > WIDEST_INERTIA_MS ? 1 : INERTIA_REACH);
    double sum = 0;
    for (size_t bin = (size_t)fmax(window.from_ms - before_ms, 0); (double)bin < end_ms; bin++) {
        bool is_inside = (double)bin >= window.from_ms + window.blur_ms &&
                         (double)bin + 1 <= window.to_ms - before_ms;
        for (size_t i = timeline->starts[bin] + 1; i < timeline->starts[bin + 1]; i++) {
            const struct fit_share *share = &timeline->shares[i];
            double part = scale * share->share * (is_inside ? 1 : weight_of(window, bin, share));
            columns[share->column] += part;
            sum += part;
        }
    }
    return sum;
}
