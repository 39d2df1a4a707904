/* What must hold of recordings that are drawn from fixed seeds. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "formats/read/reader.h"
#include "formats/write/jsonl.h"
#include "support_random.h"

enum {
    SAMPLES = 16,
    PIECES = 4,
    SHUFFLES = 4
};

static void open_text(struct reader *reader, const struct buffer *text)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_equal(pwrite(fileno(file), text->bytes, text->length, 0), text->length);
    assert_true(reader_open_copy(reader, fileno(file), "recording"));
    fclose(file);
}

static void assert_same_values(const struct erg_values *read, const struct erg_values *written)
{
    assert_int_equal(read->list.count, written->list.count);
    ARRAY_EACH(const struct erg_value, value, &written->list) {
        const struct erg_value *found = values_find(read, value->metric, value->label);
        double last_digit = pow(10, -metric_unit(value->metric)->decimals);
        assert_non_null(found);
        if (value->text)
            assert_string_equal(found->text, value->text);
        else
            assert_near(found->number, value->number, 0.501 * last_digit);
    }
}

static void assert_same_sample(const struct erg_snapshot *read, const struct erg_snapshot *written)
{
    assert_same_values(&read->values, &written->values);
    assert_int_equal(read->devices.count, written->devices.count);
    for (size_t i = 0; i < read->devices.count; i++) {
        const struct erg_device *ours = &read->devices.items[i], *own = &written->devices.items[i];
        assert_same_values(&ours->values, &own->values);
        assert_int_equal(ours->clients.count, own->clients.count);
        for (size_t j = 0; j < ours->clients.count; j++)
            assert_same_values(&ours->clients.items[j].values, &own->clients.items[j].values);
    }
}

static void a_sample_that_is_written_and_read_is_the_same(void **state)
{
    struct rig *rig = *state;
    for (int seed = 0; seed < MACHINE_COUNT; seed++) {
        struct life life = life_begin(rig, seed);
        for (int i = 0; i < SAMPLES; i++) {
            struct buffer text = {0}, again = {0};
            struct reader reader;
            life_go_on(&life);
            jsonl_add_sample(&text, rig->snapshot);
            open_text(&reader, &text);
            const struct record *line = reader_next(&reader);
            assert_non_null(line);
            assert_same_sample(line->snapshot, rig->snapshot);
            jsonl_add_sample(&again, line->snapshot);
            assert_string_equal(again.bytes, text.bytes);
            reader_close(&reader);
            buffer_release(&text);
            buffer_release(&again);
        }
    }
}

static void draw_marks(struct mark_batch *batch, uint64_t *random)
{
    int64_t now_ns = 1 + (int64_t)(trial_random(random) * 1e17);
    for (uint32_t id = 1; id < 40; id++) {
        struct mark_path *path = ARENA_PUSH(&batch->arena, &batch->paths);
        *path = (struct mark_path){id, (uint32_t)random_index(random, id), id % MARK_KIND_COUNT,
                                   "a\"\\\n\xC3\xA9", id % 2 ? MARK_ON_HOST : NULL};
        int64_t from_ns = now_ns + (int64_t)(trial_random(random) * 1e12);
        int64_t length_ns = (int64_t)pow(1e12, trial_random(random));
        mark_batch_add_sum(batch, id % 2 ? &batch->bins : &batch->spans,
                           (struct mark_sum){from_ns, length_ns, id, UINT32_MAX / id,
                                             id % 2 ? (int)id * 37 % 1000 : 0, (int)id / 4 % 3, 0});
        mark_batch_add_event(batch, (struct mark_event){from_ns, length_ns, id, 7, 3});
    }
    batch->faults[random_index(random, MARK_FAULT_COUNT)] = 5;
    batch->timing = (unsigned)random_index(random, 1 << MARK_TIMING_COUNT);
}

static void marks_that_are_written_and_read_are_the_same(void **state)
{
    (void)state;
    for (uint64_t random = 0, round = 0; round < 50; round++) {
        struct mark_batch batch = {0};
        struct buffer text = {0}, again = {0};
        struct reader reader;
        draw_marks(&batch, &random);
        jsonl_add_marks(&text, &batch);
        open_text(&reader, &text);
        const struct record *line = reader_next(&reader);
        assert_non_null(line);
        assert_int_equal(line->marks.spans.count, batch.spans.count);
        assert_memory_equal(line->marks.spans.items, batch.spans.items,
                            batch.spans.count * sizeof *batch.spans.items);
        jsonl_add_marks(&again, &line->marks);
        assert_string_equal(again.bytes, text.bytes);
        reader_close(&reader);
        mark_batch_clear(&batch);
        buffer_release(&text);
        buffer_release(&again);
    }
}

static bool has_every_power(const struct erg_snapshot *sample)
{
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        if (values_has(&device->values, METRIC_ENERGY) != values_has(&device->values, METRIC_POWER))
            return false;
    }
    return true;
}

static void shift(struct erg_values *values, const struct erg_values *origin, enum metric metric,
                  double sign)
{
    values_set(values, metric, NULL,
               values_number(values, metric) + sign * fmax(values_number(origin, metric), 0));
}

static void shift_sums(struct erg_snapshot *sample, const struct erg_snapshot *origin, double sign)
{
    shift(&sample->values, &origin->values, METRIC_ELAPSED, sign);
    ARRAY_EACH(struct erg_device, device, &sample->devices) {
        const struct erg_values *start = &snapshot_find_device(origin, device->id)->values;
        shift(&device->values, start, METRIC_ENERGY, sign);
        shift(&device->values, start, METRIC_UNMEASURED_TIME, sign);
    }
}

/* As a recorder would have written them that began at the first and saw the same sensors. */
static void record_piece(struct erg_snapshot **samples, size_t count, struct buffer *piece)
{
    jsonl_add_record(
        piece, &(struct record){RECORD_START, .header = {.boot_id = "one", .is_simulated = true}});
    for (size_t i = 1; i < count; i++) {
        shift_sums(samples[i], samples[0], -1);
        jsonl_add_sample(piece, samples[i]);
        shift_sums(samples[i], samples[0], 1);
    }
}

/*
 * The pieces overlap by chance, and may leave gaps. None begins or ends within a sensor's outage,
 * where it would know less than another.
 */
static void record_pieces(struct life *life, struct buffer pieces[PIECES])
{
    struct erg_snapshot *samples[SAMPLES];
    size_t cuts[SAMPLES], cut_count = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        life_go_on(life);
        samples[i] = life->rig->snapshot;
        life->rig->snapshot = NULL;
        if (has_every_power(samples[i]))
            cuts[cut_count++] = i;
    }
    assert_true(cut_count > 2);
    for (size_t i = 0; i < PIECES; i++) {
        size_t first = random_index(&life->random_state, cut_count - 1);
        size_t last = first + 1 + random_index(&life->random_state, cut_count - first - 1);
        record_piece(&samples[cuts[first]], cuts[last] - cuts[first] + 1, &pieces[i]);
    }
    for (size_t i = 0; i < SAMPLES; i++)
        snapshot_free(samples[i]);
}

static const struct result *merge_pieces(struct analysis *analysis, const struct buffer *pieces,
                                         const size_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct reader reader;
        open_text(&reader, &pieces[order[i]]);
        for (const struct record *line; (line = reader_next(&reader));)
            analysis_add(analysis, line);
        analysis_end_file(analysis);
        reader_close(&reader);
    }
    return analysis_finish(analysis);
}

/* A line gives joules to three places. */
static void assert_same_energy(const struct result *one, const struct result *other)
{
    assert_near(one->duration_s, other->duration_s, 1e-5);
    assert_near(one->total.energy_j, other->total.energy_j, 0.05);
    assert_int_equal(one->devices.count, other->devices.count);
    ARRAY_EACH(const struct device_result, device, &one->devices) {
        const struct device_result *same = result_device(other, device->id);
        assert_near(fmax(device->figures.energy_j, -1), fmax(same->figures.energy_j, -1), 0.05);
        assert_int_equal(device->in_total, same->in_total);
    }
}

static void merging_ignores_order_and_repeats(void **state)
{
    static const size_t in_order[PIECES] = {0, 1, 2, 3};
    for (int seed = 0; seed < MACHINE_COUNT; seed++) {
        struct life life = life_begin(*state, seed);
        struct buffer pieces[PIECES] = {0};
        record_pieces(&life, pieces);
        struct analysis *first = analysis_new(true);
        const struct result *expected = merge_pieces(first, pieces, in_order, PIECES);
        for (int round = 0; round < SHUFFLES; round++) {
            /* Any of them, and then all. */
            size_t order[2 * PIECES];
            for (size_t i = 0; i < COUNT_OF(order); i++)
                order[i] = i < PIECES ? random_index(&life.random_state, PIECES) : i - PIECES;
            struct analysis *analysis = analysis_new(true);
            assert_same_energy(merge_pieces(analysis, pieces, order, COUNT_OF(order)), expected);
            analysis_free(analysis);
        }
        analysis_free(first);
        for (size_t i = 0; i < PIECES; i++)
            buffer_release(&pieces[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(a_sample_that_is_written_and_read_is_the_same),
        cmocka_unit_test(marks_that_are_written_and_read_are_the_same),
        NVIDIA_TEST(merging_ignores_order_and_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
