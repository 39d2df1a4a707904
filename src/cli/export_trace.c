/* With timelines, a report comes first, as it finds their power and their kernels' joules. */
#include "cli/export_trace.h"

#include <stdlib.h>

#include "base/output.h"
#include "cli/reading.h"
#include "formats/read/timeline/slices.h"
#include "formats/read/timeline/timeline.h"

struct tracing {
    struct out_file *out;
    struct trace trace;
    struct parts parts;
    const char *file; /* of the present recording, if its records have told */
    bool has_failed;
};

static const struct regions_result *find_regions(const struct parts *parts,
                                                 const struct recording *timeline)
{
    static const struct regions_result none;
    bool is_monitored = timeline->leader->header.kind == RECORDING_STREAM;
    ARRAY_EACH(const struct part, part, &parts->list) {
        if (part->run == (is_monitored ? NULL : &parts->survey.runs.items[timeline->run]))
            return &part->result->regions;
    }
    return &none;
}

static void add_timeline(struct tracing *job, const struct recording *timeline,
                         struct time_range shown)
{
    struct reader reader;
    if (reader_open(&reader, timeline->header.file) && reader.format->fill_timeline &&
        reader_next(&reader)) {
        const struct builder *builder = &((struct timeline_state *)reader.state)->builder;
        if (!timeline->power)
            trace_begin_run(&job->trace, text_base_name(reader.path),
                            slices_find_start_ns(builder));
        struct slices slices = {&job->trace, builder, find_regions(&job->parts, timeline),
                                timeline->power ? timeline->shift_ns : 0, .shown = shown};
        while (slices_add_next(&slices) && out_file_spill(job->out))
            continue;
        slices_release(&slices);
    }
    if (reader_failed(&reader))
        print_error("%s", buffer_text(&reader.error));
    job->has_failed |= reader_failed(&reader);
    reader_close(&reader);
}

static bool is_of_present_run(const struct tracing *job, const struct recording *power)
{
    const struct trace_run *run = &job->trace.run;
    return power && llabs(power->began_ns - run->origin_ns) <= 2 * NS_PER_US &&
           (!job->file || text_equal(job->file, power->header.file));
}

static void add_timelines_of_run(void *context)
{
    struct tracing *job = context;
    const struct trace_run *run = &job->trace.run;
    struct time_range shown = {run->origin_ns + run->begin_ns, run->origin_ns + run->end_ns};
    ARRAY_EACH(struct recording *const, each, &job->parts.survey.recordings) {
        if ((*each)->is_timeline && !(*each)->is_copy && is_of_present_run(job, (*each)->power))
            add_timeline(job, *each, shown);
    }
}

static void add_lone_timelines(struct tracing *job)
{
    job->trace.before_end = NULL;
    ARRAY_EACH(struct recording *const, each, &job->parts.survey.recordings) {
        const struct recording *timeline = *each;
        if (timeline->is_timeline && !timeline->is_copy && !timeline->power)
            add_timeline(job, timeline, (struct time_range){INT64_MIN, INT64_MAX});
    }
}

static void print_events(void *context, struct record *record)
{
    struct tracing *job = context;
    job->file = record->header.file ? record->header.file : job->file;
    trace_add(&job->trace, record);
    out_file_flush(job->out);
}

static void end_recording(void *context)
{
    struct tracing *job = context;
    trace_end_run(&job->trace);
    job->file = NULL;
}

static int add_files(struct tracing *job, const struct options *options)
{
    struct reading_plan plan = {print_events, end_recording, job, &job->out->error,
                                .skips_timelines = true};
    struct reading_census census;
    if (reading_take_census(options, &census))
        return EXIT_FAILURE;
    if (census.has_timeline && census.has_stream)
        return FAIL_WITH(
            "a trace with a timeline reads its inputs twice; give files, and not a pipe");
    if (census.has_timeline && reading_take_parts(options, &job->parts))
        return EXIT_FAILURE;
    bool has_power = !census.has_timeline;
    ARRAY_EACH(struct recording *const, each, &job->parts.survey.recordings)
        has_power |= recording_has_samples(*each);
    if (has_power && reading_run(options, plan))
        return EXIT_FAILURE;
    add_lone_timelines(job);
    return job->has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int export_trace(struct out_file *out, const struct options *options)
{
    struct tracing job = {out, .trace = {&out->text, .before_end = add_timelines_of_run}};
    job.trace.context = &job;
    int status = add_files(&job, options);
    trace_finish(&job.trace);
    parts_release(&job.parts);
    return status;
}
