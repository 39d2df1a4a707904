#include "formats/read/import/calls.h"
#include "support.h"

static struct calls calls;
static struct mark_batch batch;

static int release(void **state)
{
    (void)state;
    mark_batch_clear(&batch);
    calls_release(&calls);
    calls = (struct calls){0};
    return 0;
}

/* The first call gets the id 1. */
static void add(const char *name, int64_t from_ns, int64_t to_ns, int64_t parent_id)
{
    struct call call = {from_ns, to_ns, (int64_t)calls.list.count + 1, .parent_id = parent_id};
    assert_true(calls_add(&calls, (struct call_name){.text = name}, call));
}

static void nest_and_take(int64_t until_ns)
{
    assert_true(calls_nest(&calls));
    calls_take(&calls, until_ns, &batch);
}

static struct short_text name_of(uint32_t id)
{
    struct short_text name = {""};
    for (; id != MARK_ROOT; id = batch.paths.items[id - 1].parent)
        name = short_text("/%s%s", batch.paths.items[id - 1].name, name.text);
    return name;
}

static int64_t own_ns(const char *name)
{
    int64_t sum_ns = 0;
    ARRAY_EACH(const struct mark_sum, span, &batch.spans)
        sum_ns += text_equal(name_of(span->path).text, name) ? span->length_ns : 0;
    return sum_ns;
}

static void calls_nest_in_their_parents_in_any_order(void **state)
{
    (void)state;
    add("inner", 20, 30, 5);
    add("beside", 12, 18, 0);
    add("second", 40, 100, 4);
    add("outer", 10, 100, 0);
    add("first", 10, 40, 4);
    add("same", 40, 100, 3);
    add("after", 100, 105, 0);
    nest_and_take(200);
    assert_int_equal(own_ns("/outer"), 0);
    assert_int_equal(own_ns("/outer/first"), 20);
    assert_int_equal(own_ns("/outer/first/inner"), 10);
    assert_int_equal(own_ns("/outer/second/same"), 60);
    assert_int_equal(own_ns("/beside"), 6);
    assert_int_equal(own_ns("/after"), 5);
    const char *const by_end[] = {"/beside",       "/outer/first/inner",
                                  "/outer/first",  "/outer/second/same",
                                  "/outer/second", "/outer",
                                  "/after"};
    assert_int_equal(batch.events.count, COUNT_OF(by_end));
    for (size_t i = 0; i < COUNT_OF(by_end); i++)
        assert_true(text_equal(name_of(batch.events.items[i].path).text, by_end[i]));
}

static void the_parents_that_a_file_names_win_over_times(void **state)
{
    (void)state;
    assert_true(calls_add(&calls, (struct call_name){.text = "a"}, (struct call){10, 50, .id = 7}));
    assert_true(calls_add(&calls, (struct call_name){.text = "b"}, (struct call){20, 30, .id = 3}));
    nest_and_take(50);
    assert_int_equal(own_ns("/a"), 40);
    assert_int_equal(own_ns("/b"), 10);
}

static void one_name_on_two_devices_has_two_paths(void **state)
{
    (void)state;
    const char *const devices[] = {CARD, SECOND_CARD, CARD};
    for (int i = 0; i < 3; i++)
        assert_true(calls_add(&calls, (struct call_name){"k", MARK_PARALLEL_FOR, devices[i]},
                              (struct call){.from_ns = i, .to_ns = i + 1, .id = i + 1}));
    nest_and_take(3);
    assert_int_equal(batch.paths.count, 2);
    assert_string_equal(batch.paths.items[1].device, SECOND_CARD);
}

static void a_long_call_comes_in_pieces_and_counts_once(void **state)
{
    (void)state;
    add("long", 0, 30, 0);
    add("short", 5, 8, 0);
    add("late", 15, 25, 0);
    assert_true(calls_nest(&calls));
    const int64_t lengths_ns[] = {13, 15, 15}, counts[] = {2, 1, 0};
    for (int i = 0; i < 3; i++) {
        mark_batch_clear(&batch);
        calls_take(&calls, 10 * (i + 1), &batch);
        int64_t length_ns = 0, count = 0;
        ARRAY_EACH(const struct mark_sum, span, &batch.spans) {
            length_ns += span->length_ns;
            count += span->calls;
        }
        assert_int_equal(length_ns, lengths_ns[i]);
        assert_int_equal(count, counts[i]);
    }
}

static void what_is_too_deep_or_in_a_circle_is_counted_and_left_out(void **state)
{
    (void)state;
    struct call_name name = {.text = "f"};
    for (int id = 1; id <= MARK_DEPTH_LIMIT + 2; id++)
        assert_true(calls_add(&calls, name, (struct call){0, 9, id, .parent_id = id - 1}));
    assert_true(calls_add(&calls, name, (struct call){0, 9, 100, .parent_id = 100}));
    nest_and_take(9);
    assert_int_equal(batch.events.count, MARK_DEPTH_LIMIT);
    assert_int_equal(batch.faults[MARK_TOO_DEEP], 3);
}

#define TEST(test) cmocka_unit_test_teardown(test, release)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(calls_nest_in_their_parents_in_any_order),
        TEST(the_parents_that_a_file_names_win_over_times),
        TEST(one_name_on_two_devices_has_two_paths),
        TEST(a_long_call_comes_in_pieces_and_counts_once),
        TEST(what_is_too_deep_or_in_a_circle_is_counted_and_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
