#include <stdlib.h>
#include <string.h>

#include "cli/reading.h"
#include "formats/charts/svg.h"
#include "monitor/selection.h"

/* The charts of a whole run follow those of a device. */
enum {
    PLOT_TOTAL = CHART_KIND_COUNT,
    PLOT_REGIONS,
    PLOT_COUNT
};

struct plotting {
    const struct options *options;
    bool is_wanted[PLOT_COUNT];
    const struct timeline *timeline;
    struct short_text prefix; /* of the present run's files, after that of -o */
    bool is_trial;            /* it only checks the paths, so that all files are written or none */
    int status;
    int file_count;
};

static const char *name_of(const struct options *options, size_t kind)
{
    static const char *const names[] = {"total", "regions"};
    if (kind >= CHART_KIND_COUNT)
        return options->names_as_qmassa ? NULL : names[kind - CHART_KIND_COUNT];
    return options->names_as_qmassa ? CHART_KINDS[kind].qmassa_name : CHART_KINDS[kind].name;
}

static int refuse_chart(const struct options *options, const char *word)
{
    struct buffer choices = {0};
    for (size_t kind = 0; kind < PLOT_COUNT; kind++) {
        if (name_of(options, kind))
            buffer_format(&choices, "%s%s", choices.length ? ", " : "", name_of(options, kind));
    }
    print_error("unknown chart '%s'; the choices are %s", word, buffer_text(&choices));
    buffer_release(&choices);
    return EXIT_USAGE;
}

static int choose_charts(struct plotting *plotting)
{
    const struct options *options = plotting->options;
    for (size_t kind = 0; kind < PLOT_COUNT; kind++)
        plotting->is_wanted[kind] = !options->charts && name_of(options, kind);
    const char *cursor = options->charts;
    for (char word[OS_NAME_MAX]; selection_next_word(&cursor, word);) {
        size_t kind = 0;
        while (kind < PLOT_COUNT && !text_equal(word, name_of(options, kind)))
            kind++;
        if (kind == PLOT_COUNT)
            return refuse_chart(options, word);
        plotting->is_wanted[kind] = true;
    }
    return EXIT_SUCCESS;
}

/* A name from a recording must not lead to another folder, or act on a terminal. */
static void add_safely(struct buffer *path, const char *name)
{
    buffer_add(path, "-");
    for (size_t i = 0; name[i] && i < OS_NAME_MAX; i++) {
        bool is_safe = (name[i] >= '0' && name[i] <= ':') || strchr(".-,", name[i]) ||
                       ((name[i] | ' ') >= 'a' && (name[i] | ' ') <= 'z');
        buffer_add_bytes(path, is_safe ? &name[i] : "_", 1);
    }
}

/* It releases the picture, and prints the file's name. */
static void save(struct plotting *plotting, struct buffer *svg, const char *const *names)
{
    struct buffer path = {0};
    buffer_format(&path, "%s%s", plotting->options->output, plotting->prefix.text);
    for (; *names; names++) {
        if (**names)
            add_safely(&path, *names);
    }
    buffer_add(&path, ".svg");
    if (!plotting->status && plotting->is_trial)
        plotting->status =
            options_check_output(plotting->options, buffer_text(&path), OUTPUT_CHART);
    else if (!plotting->status)
        plotting->status = output_status(out_file_save(buffer_text(&path), svg),
                                         TEXT("'%.400s'", buffer_text(&path)));
    buffer_release(svg);
    plotting->file_count++;
    buffer_add(&path, "\n");
    if (!plotting->status && !plotting->is_trial)
        plotting->status = output_print(&path);
    buffer_release(&path);
}

static void save_chart(struct plotting *plotting, const struct timeline_device *device, size_t kind,
                       const char *only_label)
{
    struct time_chart chart;
    struct buffer svg = {0};
    if (!time_chart_make(&chart, plotting->timeline, device, kind, only_label))
        return;
    svg_add_time_chart(&svg, &chart);
    save(plotting, &svg,
         (const char *[]){plotting->timeline->has_several_hosts ? device->host : "", device->id,
                          name_of(plotting->options, kind), only_label, NULL});
}

/* qmassa has a file for each clock. */
static void save_charts(struct plotting *plotting, const struct timeline_device *device,
                        size_t kind)
{
    if (!plotting->options->names_as_qmassa ||
        CHART_KINDS[kind].parts[0].metric != METRIC_FREQUENCY) {
        save_chart(plotting, device, kind, NULL);
        return;
    }
    ARRAY_EACH(const struct timeline_series, series, &device->series) {
        if (series->metric == METRIC_FREQUENCY)
            save_chart(plotting, device, kind, series->label);
    }
}

static void save_part(struct plotting *plotting, const struct part *part)
{
    plotting->timeline = &part->timeline;
    ARRAY_EACH(struct timeline_device *const, device, &part->timeline.devices) {
        for (size_t kind = 0; kind < CHART_KIND_COUNT; kind++) {
            if (plotting->is_wanted[kind] &&
                ((*device)->is_accelerator || !plotting->options->names_as_qmassa))
                save_charts(plotting, *device, kind);
        }
    }
    struct buffer svg = {0};
    if (plotting->is_wanted[PLOT_TOTAL] && part->total_chart.line_count) {
        svg_add_time_chart(&svg, &part->total_chart);
        save(plotting, &svg, (const char *[]){"total", NULL});
    }
    if (plotting->is_wanted[PLOT_REGIONS] && svg_add_regions(&svg, part->result))
        save(plotting, &svg, (const char *[]){"regions", NULL});
    if (part->timeline.is_incomplete && !plotting->is_trial)
        print_error("warning: only the first %d series are drawn; -d chooses devices",
                    TIMELINE_MOST_SERIES);
}

static int save_all(struct plotting *plotting, const struct parts *parts, bool is_trial)
{
    plotting->is_trial = is_trial;
    for (size_t i = 0; i < parts->list.count; i++) {
        if (parts->list.count > 1)
            plotting->prefix = short_text("-run%zu", i + 1);
        save_part(plotting, &parts->list.items[i]);
    }
    if (plotting->file_count || is_trial)
        return plotting->status;
    return FAIL_WITH("the recording has no values for %s",
                     plotting->options->charts ? "these charts" : "a chart");
}

int plot_run(const struct options *options)
{
    if (!options->output)
        return REFUSE_WITH("'plot' needs -o PREFIX, with which the files' names begin");
    struct plotting plotting = {.options = options};
    if (choose_charts(&plotting))
        return EXIT_USAGE;
    if (options_check_output(options, TEXT("%s-regions.svg", options->output), OUTPUT_CHART))
        return EXIT_FAILURE;
    struct parts parts = {.has_charts = true};
    int status = reading_take_parts(options, &parts);
    if (!status)
        status = save_all(&plotting, &parts, true);
    if (!status)
        status = save_all(&plotting, &parts, false);
    parts_release(&parts);
    return status;
}
