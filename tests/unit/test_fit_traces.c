/* The fit on readings of real GPUs, against a published figure and an external meter. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "support_fit.h"

enum {
    LINE_SIZE = 512,
    MOST_FIELDS = 8,
    LOAD = 0,
    PAUSE = 1
};

/* The traces count from the meter's start, and begin before it. */
static const double TRACE_OFFSET_MS = 10000;

struct table {
    FILE *file;
    char line[LINE_SIZE];
    char *fields[MOST_FIELDS];
    size_t count;
};

static bool next_row(struct table *table)
{
    if (!fgets(table->line, sizeof table->line, table->file)) {
        fclose(table->file);
        return false;
    }
    char *cursor = table->line;
    for (table->count = 0; table->count < MOST_FIELDS; table->count++) {
        table->fields[table->count] = text_next(&cursor, ',');
        if (!table->fields[table->count])
            break;
    }
    return true;
}

static void open_table(struct table *table, const char *folder, const char *name)
{
    const char *captures = getenv("ERGTOP_CAPTURES");
    if (!captures || !*captures)
        skip();
    char path[LINE_SIZE];
    text_format(path, sizeof path, "%s/%s/%s", captures, folder, name);
    table->file = fopen(path, "r");
    assert_non_null(table->file);
    assert_true(next_row(table));
}

/* Turns polled watts into steps, and integrates them by trapezoids. */
struct poller {
    struct fit *fit;
    int64_t first_ns;
    int64_t last_ns;
    int64_t moved_ns;
    double watts;
    double total_j;
};

static void poll(struct poller *poller, int64_t time_ns, double watts)
{
    if (!poller->first_ns) {
        poller->first_ns = time_ns;
    } else {
        poller->total_j += (poller->watts + watts) / 2 * seconds_of(time_ns - poller->last_ns);
        if (watts != poller->watts && poller->moved_ns)
            fit_add_step(poller->fit,
                         &(struct fit_step){poller->moved_ns, time_ns,
                                            watts * seconds_of(time_ns - poller->moved_ns), true});
        if (watts != poller->watts)
            poller->moved_ns = time_ns;
    }
    poller->last_ns = time_ns;
    poller->watts = watts;
}

static struct fit_result finish(struct poller *poller)
{
    struct fit_result result;
    assert_int_equal(
        fit_finish(poller->fit, poller->first_ns, poller->last_ns, poller->total_j, &result), 0);
    fit_destroy(poller->fit);
    assert_rows_add_up(&result, poller->total_j);
    return result;
}

/* Each event is a path. The file has parents before their children, and those in order of time. */
static void add_events(struct fit *fit, struct table *table)
{
    int64_t resumes_ns[LINE_SIZE];
    int64_t ends_ns[LINE_SIZE];
    uint32_t count = 0;
    for (; next_row(table); count++) {
        uint32_t parent = (uint32_t)strtoul(table->fields[1], NULL, 10) - 1;
        resumes_ns[count] = strtoll(table->fields[4], NULL, 10);
        ends_ns[count] = strtoll(table->fields[5], NULL, 10);
        fit_add_path(fit, count, parent);
        if (parent < count) {
            fit_add_span(fit, parent, resumes_ns[parent], resumes_ns[count], 1);
            resumes_ns[parent] = ends_ns[count];
        }
    }
    for (uint32_t path = 0; path < count; path++)
        fit_add_span(fit, path, resumes_ns[path], ends_ns[path], 1);
}

static void test_dbscan_on_an_h100_matches_the_published_energy(void **state)
{
    (void)state;
    enum {
        DBSCAN_CALCULATION = 0,
        HALF_TRAVERSAL = 19
    };
    struct table table;
    open_table(&table, "hpc/h100_arborx_fdbscan", "events.csv");
    struct poller poller = {.fit = fit_create(&(struct fit_hints){.period_ns = 100 * NS_PER_MS,
                                                                  .window_ns = 25 * NS_PER_MS,
                                                                  .poll_ns = 20 * NS_PER_MS,
                                                                  .limit_w = 400})};
    add_events(poller.fit, &table);
    open_table(&table, "hpc/h100_arborx_fdbscan", "power_samples.csv");
    while (next_row(&table))
        poll(&poller, strtoll(table.fields[0], NULL, 10), strtod(table.fields[3], NULL));
    struct fit_result result = finish(&poller);

    const struct fit_energy *whole = &result.paths[DBSCAN_CALCULATION].inclusive;
    const struct fit_energy *kernel = &result.paths[HALF_TRAVERSAL].self;
    print_message("DBSCANCalculation %.1f +- %.1f J, HalfTraversal %.1f +- %.1f J\n", whole->joules,
                  whole->uncertainty_j, kernel->joules, kernel->uncertainty_j);
    assert_true(energy_covers(whole, 771.8));
    assert_true(whole->uncertainty_j < 0.05 * whole->joules);
    assert_int_equal(whole->method, FIT_MEASURED);
    assert_int_equal(kernel->method, FIT_MEASURED);
    for (size_t path = 0; path < result.path_count; path++)
        if (result.paths[path].self_s < 0.01)
            assert_int_equal(result.paths[path].self.method, FIT_APPORTIONED);
    fit_result_release(&result);
}

static int64_t trace_ns(const char *time_ms)
{
    return llround((strtod(time_ms, NULL) + TRACE_OFFSET_MS) * 1e6);
}

/* The pauses between loads are a path of their own, or else outside. */
static struct fit_result fit_square(const char *folder, int window_ms, bool marks_pauses)
{
    struct table table;
    open_table(&table, folder, "load_marks.csv");
    struct poller poller = {.fit = fit_create(&(struct fit_hints){
                                .period_ns = 100 * NS_PER_MS, .window_ns = window_ms * NS_PER_MS})};
    uint32_t phase = PAUSE;
    for (int64_t last_ns = 0; next_row(&table);) {
        int64_t time_ns = trace_ns(table.fields[0]);
        if (time_ns - last_ns < NS_PER_MS)
            continue;
        if (last_ns && (phase == LOAD || marks_pauses))
            fit_add_span(poller.fit, phase, last_ns, time_ns, 1);
        phase = phase == LOAD ? PAUSE : LOAD;
        last_ns = time_ns;
    }
    open_table(&table, folder, "nvidia_smi.csv");
    while (next_row(&table))
        poll(&poller, trace_ns(table.fields[0]), strtod(table.fields[table.count - 1], NULL));
    return finish(&poller);
}

static double watts_of(const struct fit_row *row)
{
    return row->self.joules / row->self_s;
}

static void print_row(const char *title, const struct fit_row *row)
{
    print_message("%-28s %.0f +- %.0f W, %s\n", title, watts_of(row),
                  row->self.uncertainty_j / row->self_s, fit_method_name(row->self.method));
}

/* The meter shows 192 and 66 W. This board's sensor reads low: 181 and 60 W at its extremes. */
static void test_an_aliased_square_load_on_an_a100_is_separated(void **state)
{
    (void)state;
    struct fit_result result = fit_square("nvidia/power_traces/square_a100", 25, false);
    const struct fit_row *busy = &result.paths[LOAD];
    print_row("A100 busy", busy);
    print_row("A100 idle", &result.outside);
    print_message("period %.2f ms, window %.0f ms, lag %.0f ms\n", (double)result.period_ns / 1e6,
                  (double)result.window_ns / 1e6, (double)result.lag_ns / 1e6);
    assert_near(seconds_of(result.period_ns), 0.10115, 0.0001);
    assert_int_equal(busy->self.method, FIT_FITTED);
    assert_true(energy_covers(&busy->self, 181 * busy->self_s));
    assert_near(watts_of(busy), 192, 0.1 * 192);
    assert_near(watts_of(&result.outside), 66, 0.1 * 66);
    fit_result_release(&result);
}

static double metered_load_w(const char *folder)
{
    struct table table;
    open_table(&table, folder, "load_marks.csv");
    int64_t edges_ns[LINE_SIZE] = {0};
    size_t count = 1;
    while (next_row(&table))
        if (trace_ns(table.fields[0]) - edges_ns[count - 1] >= NS_PER_MS)
            edges_ns[count++] = trace_ns(table.fields[0]);

    open_table(&table, folder, "meter_1ms.csv");
    double sum_w = 0;
    double samples = 0;
    for (size_t next = 1; next_row(&table);) {
        while (next < count && edges_ns[next] <= trace_ns(table.fields[0]))
            next++;
        if (next < count && next % 2 == 0) {
            sum_w += strtod(table.fields[1], NULL);
            samples++;
        }
    }
    return sum_w / samples;
}

static void test_a_load_in_step_with_the_window_is_within_its_uncertainty(void **state)
{
    (void)state;
    const char *folder = "nvidia/power_traces/square_rtx3090";
    double metered_w = metered_load_w(folder);
    print_message("RTX 3090 busy by the meter: %.0f W\n", metered_w);
    for (int marks_pauses = 0; marks_pauses <= 1; marks_pauses++) {
        struct fit_result result = fit_square(folder, 100, marks_pauses);
        const struct fit_row *busy = &result.paths[LOAD];
        print_row(marks_pauses ? "RTX 3090 busy, pauses marked" : "RTX 3090 busy", busy);
        assert_true(energy_covers(&busy->self, metered_w * busy->self_s));
        fit_result_release(&result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dbscan_on_an_h100_matches_the_published_energy),
        cmocka_unit_test(test_an_aliased_square_load_on_an_a100_is_separated),
        cmocka_unit_test(test_a_load_in_step_with_the_window_is_within_its_uncertainty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
