/* What the page opens with: when it was recorded, and the answer in a sentence. */
#include <math.h>
#include <string.h>

#include "base/calendar.h"
#include "formats/charts/markup.h"
#include "formats/charts/page.h"
#include "formats/write/human.h"
#include "formats/write/regions.h"
#include "model/kernel_names.h"

static const double MOST_APPORTIONED_RATIO = 0.1;

/* A profiler's timeline alone has dates if its clock is the wall's. 0 if there are none. */
static int64_t find_start_ns(const struct parts *parts, const struct part *part)
{
    const int64_t year_2001_ns = 1000000000 * NS_PER_S;
    ARRAY_EACH(struct recording *const, each, &parts->survey.recordings) {
        const struct recording *marks = *each;
        if (part->has_only_marks && part->run && marks->header.uses_wall_clock &&
            marks->run == (size_t)(part->run - parts->survey.runs.items) &&
            marks->marks.from_ns > year_2001_ns)
            return marks->marks.from_ns;
    }
    return part->run ? part->run->start_ns : 0;
}

static struct short_text describe_date(const struct parts *parts, const struct part *part)
{
    const struct timeline *timeline = &part->timeline;
    if (timeline->has_dates && timeline->from_s > 0 && timeline->to_s < LATEST_MONOTONIC_S) {
        struct calendar_text from = timeline_date(timeline->from_s);
        struct calendar_text to = timeline_date(timeline->to_s);
        return short_text("Recorded from %.10s %.8s to %s%.8s UTC", from.text, from.text + 11,
                          strncmp(from.text, to.text, 10) ? TEXT("%.10s ", to.text) : "",
                          to.text + 11);
    }
    int64_t start_ns = find_start_ns(parts, part);
    if (start_ns <= 0)
        return short_text("The recording has no date");
    struct calendar_text start = calendar_text(start_ns);
    return short_text("Recorded at %.10s %.8s UTC", start.text, start.text + 11);
}

static struct short_text describe_total(const struct result *result)
{
    const struct energy_figures *total = &result->total;
    if (isnan(total->energy_j))
        return short_text("No energy was measured%s.",
                          result->regions.rows.count ? ", so the regions have only their times"
                                                     : "");
    struct short_text share = {""};
    if (total->command_energy_j >= 0 && total->energy_j > 0)
        share = short_text(", of which the command caused an estimated %.0f%%",
                           100 * fmin(total->command_energy_j / total->energy_j, 1));
    return short_text("The devices drew %s%s in %s%s%s.",
                      result_is_partial(result) ? "at least " : "",
                      human_joules(total->energy_j).text, human_seconds(result->duration_s).text,
                      result->repetitions > 1 ? " a run" : "", share.text);
}

/* A kernel runs in many places, so the rows of one name are added up. */
struct named_sum {
    const struct region_result *first;
    double joules;
    double apportioned_j;
};

static struct named_sum find_costliest(const struct regions_result *regions)
{
    struct arena arena = {0};
    struct index by_name = {0};
    struct named_sum top = {0};
    ARRAY_EACH(struct region_result *const, each, &regions->rows) {
        const struct region_result *row = *each;
        if (!row->depth || region_is_untraced(row) || !(row->self.joules > 0))
            continue;
        struct named_sum *sum = index_get(&by_name, &arena, row->name, sizeof *sum);
        if (!sum)
            break;
        sum->first = sum->first ? sum->first : row;
        sum->joules += row->self.joules;
        sum->apportioned_j += row->self.method == FIT_APPORTIONED ? row->self.joules : 0;
        top = sum->joules > top.joules ? *sum : top;
    }
    top.first = arena.failed ? NULL : top.first;
    index_release(&by_name);
    arena_release(&arena);
    return top;
}

/* A share by time would name the longest region, and not the costliest. */
static struct short_text describe_largest(const struct result *result)
{
    struct named_sum top = find_costliest(&result->regions);
    const struct region_result *row = top.first;
    if (row && top.apportioned_j < MOST_APPORTIONED_RATIO * top.joules)
        return short_text(" The costliest %s is “%.100s”, with %s of its own.",
                          row->is_kernel ? "kernel" : "region",
                          row->is_kernel ? kernel_short_name(row->name).text : row->name,
                          human_joules(top.joules).text);
    const struct usage *user = result->users.items;
    if (result->is_of_run || result->users.count < 2 || !(user->energy_j > 0))
        return (struct short_text){""};
    return short_text(" Of %zu users, %.60s caused the most on the GPUs: an estimated %s.",
                      result->users.count, user->user, human_joules(user->energy_j).text);
}

void page_add_lead(struct buffer *out, const struct parts *parts, const struct part *part)
{
    buffer_format(out, "<p class=\"date\">%s</p>\n<p class=\"answer\">",
                  describe_date(parts, part).text);
    markup_add(out, describe_total(part->result).text);
    markup_add(out, describe_largest(part->result).text);
    buffer_add(out, "</p>\n");
}
