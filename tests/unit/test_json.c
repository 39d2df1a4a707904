/* The JSON writer. */
#include "formats/write/json.h"
#include "support.h"

/* Releases what was written. */
static void assert_written(struct buffer *out, const char *expected)
{
    assert_string_equal(buffer_text(out), expected);
    buffer_release(out);
}

static void assert_quoted(const char *text, const char *expected)
{
    struct buffer out = {0};
    json_text(&out, text);
    assert_written(&out, expected);
}

static void quotes_and_controls_are_escaped(void **state)
{
    (void)state;
    assert_quoted("", "\"\"");
    assert_quoted("a\"b\\", "\"a\\\"b\\\\\"");
    assert_quoted("\n\x1b[\x7f", "\"\\u000a\\u001b[\\u007f\"");
    /* A terminal's CSI, and a line separator, at which some readers split lines. */
    assert_quoted("\xc2\x9b\xe2\x80\xa8", "\"\\u009b\\u2028\"");
}

static void utf8_stays_and_other_bytes_are_replaced(void **state)
{
    (void)state;
    assert_quoted("\xc3\xa9\xf0\x9f\x98\x80", "\"\xc3\xa9\xf0\x9f\x98\x80\"");
    assert_quoted("\xe9t\xe9", "\"\\ufffdt\\ufffd\"");
    /* The byte after a cut character is not swallowed with it. */
    assert_quoted("\xe2\x82\"", "\"\\ufffd\\ufffd\\\"\"");
}

static void a_part_ends_at_its_length(void **state)
{
    (void)state;
    struct buffer out = {0};
    json_text_part(&out, "pl1 thermal", 3);
    assert_written(&out, "\"pl1\"");
}

static void commas_come_between_members_and_elements_only(void **state)
{
    (void)state;
    struct buffer out = {0};
    buffer_add(&out, "{");
    json_text_member(&out, "a\"", "{");
    json_key(&out, "b");
    buffer_add(&out, "[");
    for (int i = 0; i < 2; i++) {
        json_separate(&out);
        json_text(&out, "[");
    }
    buffer_add(&out, "]");
    json_number_member(&out, "c", 1.5, 3);
    assert_written(&out, "{\"a\\\"\":\"{\",\"b\":[\"[\",\"[\"],\"c\":1.5");
}

static void an_unknown_value_has_no_member(void **state)
{
    (void)state;
    struct buffer out = {0};
    buffer_add(&out, "{");
    json_text_member(&out, "name", NULL);
    json_number_member(&out, "power_w", NAN, 3);
    json_number_member(&out, "energy_j", -INFINITY, 3);
    json_number_member(&out, "pid", 7, 0);
    assert_written(&out, "{\"pid\":7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotes_and_controls_are_escaped),
        cmocka_unit_test(utf8_stays_and_other_bytes_are_replaced),
        cmocka_unit_test(a_part_ends_at_its_length),
        cmocka_unit_test(commas_come_between_members_and_elements_only),
        cmocka_unit_test(an_unknown_value_has_no_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
