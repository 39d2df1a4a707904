#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/read/sample.h"
#include "formats/write/jsonl.h"
#include "sim/machines.h"
#include "support.h"

#define SAMPLE(watts) "{\"format\":1,\"type\":\"sample\",\"power_w\":" #watts "}"

struct file {
    char path[64];
    struct reader reader;
};

static int make_file(void **state)
{
    struct file *file = *state = calloc(1, sizeof *file);
    text_copy(file->path, sizeof file->path, "/tmp/ergtop-reader-XXXXXX");
    return close(mkstemp(file->path));
}

static int remove_file(void **state)
{
    struct file *file = *state;
    reader_close(&file->reader);
    unlink(file->path);
    free(file);
    return 0;
}

static struct reader *open_text(void **state, const char *text)
{
    struct file *file = *state;
    FILE *out = fopen(file->path, "w");
    fputs(text, out);
    fclose(out);
    reader_close(&file->reader);
    assert_true(reader_open(&file->reader, file->path));
    return &file->reader;
}

static void expect_sample(struct reader *reader, double power_w, uint64_t line_number)
{
    const struct record *line = reader_next(reader);
    assert_non_null(line);
    assert_value(&line->snapshot->values, POWER, NULL, power_w);
    assert_int_equal(reader->input.place.number, line_number);
}

static void expect_failure(struct reader *reader, const char *words)
{
    assert_null(reader_next(reader));
    assert_true(reader_failed(reader));
    assert_non_null(strstr(buffer_text(&reader->error), words));
}

static void a_sample_is_written_again_as_it_was(void **state)
{
    struct rig *rig;
    rig_setup((void **)&rig);
    rig_add_host(rig);
    rig_add_job(rig, sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD), 0.6);
    rig_start(rig);
    rig_sample(rig, 2);
    struct buffer written = {0};
    struct buffer again = {0};
    jsonl_add_sample(&written, rig->snapshot);
    assert_non_null(strstr(written.bytes, "\"engine_busy_ratio\":{"));
    jsonl_add_sample(&again, reader_next(open_text(state, written.bytes))->snapshot);
    assert_string_equal(again.bytes, written.bytes);
    buffer_release(&written);
    buffer_release(&again);
    rig_teardown((void **)&rig);
}

static void marks_line_ends_and_unknown_lines_change_nothing(void **state)
{
    struct reader *reader = open_text(
        state, "\xEF\xBB\xBF" SAMPLE(1) "\r\n\r\n  \n{\"format\":1,\"type\":\"later\"}\n" SAMPLE(
                   2) "\n{\"format\":1,\"type\":\"end\",\"exit_status\":3}");
    expect_sample(reader, 1, 1);
    expect_sample(reader, 2, 5);
    const struct record *end = reader_next(reader);
    assert_int_equal(end->type, RECORD_END);
    assert_int_equal(end->exit_status, 3);
    assert_null(reader_next(reader));
    assert_false(reader_failed(reader));
    assert_int_equal(reader->damage.count, 0);
}

static void a_value_that_cannot_be_is_unknown(void **state)
{
    struct reader *reader = open_text(
        state,
        "{\"format\":1,\"type\":\"sample\",\"power_w\":\"5\",\"energy_j\":-1,\"new\":2,"
        "\"pid\":4,\"host\":7,\"devices\":[3,{\"id\":\"a\",\"fan_rpm\":9,\"clients\":[1]}]}");
    const struct erg_snapshot *snapshot = reader_next(reader)->snapshot;
    assert_int_equal(snapshot->values.list.count, 0);
    assert_int_equal(snapshot->devices.count, 1);
    assert_int_equal(snapshot->devices.items[0].values.list.count, 1);
    assert_int_equal(snapshot->devices.items[0].clients.count, 0);
}

static void damaged_lines_are_skipped_and_named(void **state)
{
    struct reader *reader = open_text(state, SAMPLE(1) "\n[1]\n" SAMPLE(2) "\n{\"format\":1,\"ty");
    expect_sample(reader, 1, 1);
    expect_sample(reader, 2, 3);
    assert_null(reader_next(reader));
    assert_false(reader_failed(reader));
    struct buffer text = {0};
    reader_describe_damage(reader, &text);
    assert_non_null(text_after(text.bytes, "skipped 2 damaged lines of '"));
    assert_non_null(strstr(text.bytes, "': line 2, line 4"));
    buffer_release(&text);
}

static void what_cannot_be_read_says_why(void **state)
{
    expect_failure(open_text(state, ""), "is empty");
    expect_failure(open_text(state, "time,power\n1,2\n"), "is no recording");
    expect_failure(open_text(state, "\n{\"format\":2}\n" SAMPLE(1)), "has format 2");
    struct reader *reader = open_text(state, "");
    assert_int_equal(truncate(reader->path, LONGEST_LINE_BYTES + 1), 0);
    const char *path = reader->path;
    reader_close(reader);
    assert_true(reader_open(reader, path));
    expect_failure(reader, "is longer than 32 MiB");
    reader_close(reader);
    assert_true(reader_open(reader, "/"));
    expect_failure(reader, "events.csv': No such file");
}

static void seeking_finds_the_next_whole_line(void **state)
{
    struct reader *reader = open_text(state, SAMPLE(1) "\n" SAMPLE(2) "\n" SAMPLE(3) "\n");
    expect_sample(reader, 1, 1);
    reader_next(reader);
    struct line_place second = reader->input.place;
    assert_true(reader_seek(reader, (struct line_place){.offset = second.offset + 1}));
    expect_sample(reader, 3, 0);
    assert_null(reader_next(reader));
    assert_true(reader_seek(reader, second));
    expect_sample(reader, 2, 2);
    assert_true(reader_seek(reader, (struct line_place){0}));
    expect_sample(reader, 1, 1);
    assert_int_equal(reader->damage.count, 0);
}

static void assert_same_values(const struct erg_values *a, const struct erg_values *b)
{
    assert_int_equal(a->list.count, b->list.count);
    for (size_t i = 0; i < a->list.count; i++) {
        const struct erg_value *one = &a->list.items[i], *other = &b->list.items[i];
        assert_true(one->metric == other->metric && text_equal(one->label, other->label) &&
                    text_equal(one->text, other->text) &&
                    (one->text || one->number == other->number));
    }
}

static void assert_same_devices(const struct erg_device *a, const struct erg_device *b)
{
    assert_same_values(&a->values, &b->values);
    assert_int_equal(a->clients.count, b->clients.count);
    for (size_t i = 0; i < a->clients.count; i++)
        assert_same_values(&a->clients.items[i].values, &b->clients.items[i].values);
    assert_int_equal(a->points.count, b->points.count);
    for (size_t i = 0; i < a->points.count; i++)
        assert_true(a->points.items[i].time_ns == b->points.items[i].time_ns &&
                    a->points.items[i].joules == b->points.items[i].joules);
}

/* Gives whether the quick way took the line. */
static bool compare_ways(struct reader *reader, struct sample_keys *keys, const struct buffer *line)
{
    struct erg_snapshot *quick = sample_from_text(reader, keys, line->bytes, line->length);
    if (!quick)
        return false;
    json_t *object = reader_parse_json(reader, line->bytes, line->length);
    assert_non_null(object);
    struct erg_snapshot *full = sample_from_json(reader, keys, object);
    assert_same_values(&quick->values, &full->values);
    assert_int_equal(quick->devices.count, full->devices.count);
    for (size_t i = 0; i < quick->devices.count; i++)
        assert_same_devices(&quick->devices.items[i], &full->devices.items[i]);
    snapshot_free(quick);
    snapshot_free(full);
    return true;
}

static void the_quick_way_agrees_with_jansson_on_every_changed_byte(void **state)
{
    static const char bytes[] = "\"\\{}[],:.-01e \t\xC3";
    struct reader *reader = open_text(state, "");
    struct sample_keys keys = {0};
    struct rig *rig;
    rig_setup((void **)&rig);
    os_release(&rig->sim->os);
    assert_int_equal(sim_build_machine("arc", true, &rig->sim), 0);
    rig_start(rig);
    rig_sample(rig, 2);
    values_set_text(&rig->snapshot->values, METRIC_HOST, "a\"\xC3\xA9\\");
    device_add_point(rig->snapshot->devices.items, (struct energy_point){NS_PER_S, 2.5, false});
    struct buffer line = {0};
    jsonl_add_sample(&line, rig->snapshot);
    line.bytes[--line.length] = '\0';
    assert_true(compare_ways(reader, &keys, &line));
    for (size_t place = 0; place < line.length; place++) {
        char kept = line.bytes[place];
        for (size_t i = 0; i < sizeof bytes; i++) {
            line.bytes[place] = bytes[i];
            compare_ways(reader, &keys, &line);
        }
        line.bytes[place] = kept;
    }
    buffer_release(&line);
    sample_keys_release(&keys);
    rig_teardown((void **)&rig);
}

#define FILE_TEST(test) cmocka_unit_test_setup_teardown(test, make_file, remove_file)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FILE_TEST(a_sample_is_written_again_as_it_was),
        FILE_TEST(marks_line_ends_and_unknown_lines_change_nothing),
        FILE_TEST(a_value_that_cannot_be_is_unknown),
        FILE_TEST(damaged_lines_are_skipped_and_named),
        FILE_TEST(what_cannot_be_read_says_why),
        FILE_TEST(the_quick_way_agrees_with_jansson_on_every_changed_byte),
        FILE_TEST(seeking_finds_the_next_whole_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
