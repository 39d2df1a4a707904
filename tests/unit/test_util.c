/* Parsers, text and containers. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/parse.h"
#include "base/powers.h"
#include "support.h"

static void whole_numbers_are_parsed_to_their_limits(void **state)
{
    (void)state;
    uint64_t number;
    int64_t signed_number;
    assert_true(parse_u64("18446744073709551615", &number) && number == UINT64_MAX);
    assert_true(parse_u64("\t 010", &number) && number == 10);
    assert_true(parse_hex("0xFFFFffffFFFFffff", &number) && number == UINT64_MAX);
    assert_true(parse_hex("744c", &number) && number == 0x744C);
    assert_true(parse_i64(" -40000", &signed_number) && signed_number == -40000);
    assert_true(parse_i64("9223372036854775807", &signed_number) && signed_number == INT64_MAX);
}

static void anything_else_is_no_whole_number(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",    " ",     "-",   "+1",    "\n1", "- 1", "--1",
        "1.0", "1,000", "1 2", "12 ns", "N/A", "0x",  "18446744073709551616"};
    uint64_t number;
    int64_t signed_number;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (parse_u64(texts[i], &number) || parse_i64(texts[i], &signed_number) ||
            parse_hex(texts[i], &number))
            fail_msg("'%s' passed for a number", texts[i]);
    }
    assert_false(parse_u64("-1", &number));
    assert_false(parse_u64("0x10", &number));
    assert_false(parse_i64("9223372036854775808", &signed_number));
}

static void a_real_number_ends_where_its_unit_begins(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double number;
        const char *rest;
    } cases[] = {{"16.0 GT/s", 16, " GT/s"},
                 {" .5s", 0.5, "s"},
                 {"2.3283064365386962890625e-10", 0x1p-32, ""},
                 {"6.103515625e-5", 0x1p-14, ""},
                 {"1E+3", 1000, ""},
                 {"2em", 2, "em"},
                 {"1,5", 1, ",5"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *cursor = cases[i].text;
        double number = NAN;
        assert_true(scan_real(&cursor, &number));
        assert_near(number, cases[i].number, cases[i].number * 1e-14);
        assert_string_equal(cursor, cases[i].rest);
    }
}

static void a_real_number_is_finite_and_unsigned(void **state)
{
    (void)state;
    char many_digits[400] = {0};
    memset(many_digits, '9', sizeof many_digits - 1);
    const char *texts[] = {
        "",         ".", "-1", "nan", "+1", "inf", "e5", "0x1p3", "0X10", "\n1", "9999999999e300",
        many_digits};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *cursor = texts[i];
        double number;
        assert_false(scan_real(&cursor, &number));
        assert_ptr_equal(cursor, texts[i]);
    }
}

static void a_numbered_name_must_match_whole(void **state)
{
    (void)state;
    assert_int_equal(parse_numbered("temp12_input", "temp", "_input"), 12);
    assert_int_equal(parse_numbered("card0", "card", ""), 0);
    assert_int_equal(parse_numbered("card0-DP-1", "card", ""), -1);
    assert_int_equal(parse_numbered("card", "card", ""), -1);
    assert_int_equal(parse_numbered("card 1", "card", ""), -1);
    assert_int_equal(parse_numbered("2147483648", "", ""), -1);
}

static void keys_are_found_at_the_start_of_a_line_only(void **state)
{
    (void)state;
    static const char lines[] = "SwapTotal: 7 kB\nTotal:\t 9 kB\r\nBad: 3x\nEMPTY=\nDRIVER=xe";
    uint64_t number;
    char text[8];
    assert_true(find_line_u64(lines, "Total:", &number) && number == 9);
    assert_false(find_line_u64(lines, "Bad:", &number));
    assert_false(find_line_u64(lines, "EMPTY=", &number));
    assert_false(find_line_text(lines, "EMPTY=", text, sizeof text));
    assert_null(find_line_value(lines, "kB"));
    assert_true(find_line_text(lines, "Total:", text, sizeof text));
    assert_string_equal(text, "9 kB");
    assert_true(find_line_text(lines, "DRIVER=", text, sizeof text));
    assert_string_equal(text, "xe");
}

static void binary_fields_need_no_alignment(void **state)
{
    (void)state;
    static const unsigned char bytes[] = {0, 1, 2, 3, 4, 5, 6, 7, 0xFF};
    assert_int_equal(load_little_endian(bytes, 1, 2), 0x0201);
    assert_int_equal(load_little_endian(bytes, 1, 8), 0xFF07060504030201);
}

static void text_that_is_cut_says_so(void **state)
{
    (void)state;
    char out[4];
    assert_true(text_copy(out, sizeof out, "abc"));
    assert_false(text_copy(out, sizeof out, "wxyz"));
    assert_string_equal(out, "wxy");
    assert_true(text_format(out, sizeof out, "%d", 999));
    assert_false(text_format(out, sizeof out, "%d", 1000));
    assert_string_equal(out, "100");
}

static void lists_are_of_whole_words(void **state)
{
    (void)state;
    assert_true(text_lists("bochs-drm bochs", ' ', "bochs"));
    assert_false(text_lists("bochs-drm qxl", ' ', "bochs"));
    assert_false(text_lists("bochs-drm qxl", ' ', "drm"));

    char list[] = "a,,b";
    char *cursor = list;
    assert_string_equal(text_next(&cursor, ','), "a");
    assert_string_equal(text_next(&cursor, ','), "");
    assert_string_equal(text_next(&cursor, ','), "b");
    assert_null(text_next(&cursor, ','));
}

static void names_sort_by_their_numbers(void **state)
{
    (void)state;
    static const char *const sorted[] = {"fan",   "fan9",   "temp1",  "temp1_crit",
                                         "temp2", "temp10", "temp19", "temp100"};
    for (size_t a = 0; a < COUNT_OF(sorted); a++) {
        for (size_t b = 0; b < COUNT_OF(sorted); b++)
            assert_int_equal(ORDER_OF(text_compare_naturally(sorted[a], sorted[b]), 0),
                             ORDER_OF(a, b));
    }
}

static void utf8_is_decoded_strictly(void **state)
{
    (void)state;
    static const struct {
        const char *bytes;
        uint32_t character;
    } valid[] = {{"\x7f", 0x7F},
                 {"\xc2\x80", 0x80},
                 {"\xe0\xa0\x80", 0x800},
                 {"\xed\x9f\xbf", 0xD7FF},
                 {"\xf4\x8f\xbf\xbf", 0x10FFFF}};
    /* A lone continuation, overlong forms, a surrogate, past the last plane, and cut short. */
    static const char *const invalid[] = {"\x80",         "\xc0\xaf",         "\xe0\x9f\xbf",
                                          "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"};
    uint32_t character;
    for (size_t i = 0; i < COUNT_OF(valid); i++) {
        assert_int_equal(text_decode(valid[i].bytes, &character), strlen(valid[i].bytes));
        assert_int_equal(character, valid[i].character);
    }
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        assert_int_equal(text_decode(invalid[i], &character), 1);
        assert_int_equal(character, REPLACEMENT_CHARACTER);
    }
}

static void numbers_are_rounded_and_keep_one_place(void **state)
{
    (void)state;
    static const struct {
        double number;
        int decimals;
        const char *text;
    } cases[] = {{0, 0, "0"},
                 {120, 3, "120.0"},
                 {0.62, 4, "0.62"},
                 {0.00005001, 4, "0.0001"},
                 {9.99996, 4, "10.0"},
                 {-12.3456, 3, "-12.346"},
                 {-0.0001, 3, "0.0"},
                 {17179869184, 0, "17179869184"},
                 {31536000.000001, 6, "31536000.000001"},
                 {1e15, 6, "1000000000000000.0"},
                 {1e20, 3, "100000000000000000000"}};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_clear(&text);
        buffer_add_number(&text, cases[i].number, cases[i].decimals);
        assert_string_equal(buffer_text(&text), cases[i].text);
    }
    buffer_release(&text);
}

static int compare_ints(const void *a, const void *b)
{
    return ORDER_OF(*(const int *)a, *(const int *)b);
}

static void an_array_keeps_its_order_as_it_grows_on_the_heap_or_in_an_arena(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct arena *homes[] = {NULL, &arena};
    for (size_t home = 0; home < COUNT_OF(homes); home++) {
        ARRAY(int) numbers = {0};
        for (int i = 0; i < 5000; i++) {
            int number = i * 37 % 5000;
            size_t index = ARRAY_LOWER_BOUND(&numbers, &number, compare_ints);
            *(int *)ARENA_INSERT(homes[home], &numbers, index) = number;
        }
        ARRAY_REMOVE(&numbers, 0);
        int expected = 1;
        ARRAY_EACH(const int, number, &numbers)
            assert_int_equal(*number, expected++);
        assert_int_equal(expected, 5000);
        free(homes[home] ? NULL : numbers.items);
    }
    arena_release(&arena);
}

static void an_arena_gives_aligned_zeroes_even_after_a_reset(void **state)
{
    (void)state;
    static const char zeroes[100];
    struct arena arena = {0};
    memset(arena_alloc(&arena, 1000), 1, 1000);
    arena_reset(&arena);
    assert_string_equal(arena_format(&arena, "%s%d", "gt", 0), "gt0");
    const char *memory = arena_alloc(&arena, sizeof zeroes);
    assert_int_equal((uintptr_t)memory % alignof(max_align_t), 0);
    assert_memory_equal(memory, zeroes, sizeof zeroes);
    arena_release(&arena);
}

static void powers_agree_with_libm(void **state)
{
    (void)state;
    const double bases[] = {1e-3, 0.5, 1, 37.25, 999999};
    for (int i = -10; i <= 4000; i++) {
        double exponent = i / 100.0;
        assert_true(fabs(faded(3 * exponent, 3) / exp(-exponent) - 1) < 1e-13);
        for (size_t k = 0; k < COUNT_OF(bases); k++)
            assert_true(fabs(power_of(bases[k], exponent) / pow(bases[k], exponent) - 1) < 1e-13);
    }
    for (int decimals = 0, scale = 1; decimals < 9; decimals++, scale *= 10)
        assert_true(power_of(10, decimals) == scale);
    assert_true(power_of(0, 0.25) == 0 && power_of(0, 0) == 1 && faded(INFINITY, 1) == 0);
    assert_true(isnan(power_of(2, NAN)) && isnan(power_of(NAN, 0.5)));
    assert_true(root_of_squares(-3, 4) == 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers_are_parsed_to_their_limits),
        cmocka_unit_test(anything_else_is_no_whole_number),
        cmocka_unit_test(a_real_number_ends_where_its_unit_begins),
        cmocka_unit_test(a_real_number_is_finite_and_unsigned),
        cmocka_unit_test(a_numbered_name_must_match_whole),
        cmocka_unit_test(keys_are_found_at_the_start_of_a_line_only),
        cmocka_unit_test(binary_fields_need_no_alignment),
        cmocka_unit_test(text_that_is_cut_says_so),
        cmocka_unit_test(powers_agree_with_libm),
        cmocka_unit_test(lists_are_of_whole_words),
        cmocka_unit_test(names_sort_by_their_numbers),
        cmocka_unit_test(utf8_is_decoded_strictly),
        cmocka_unit_test(numbers_are_rounded_and_keep_one_place),
        cmocka_unit_test(an_array_keeps_its_order_as_it_grows_on_the_heap_or_in_an_arena),
        cmocka_unit_test(an_arena_gives_aligned_zeroes_even_after_a_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
