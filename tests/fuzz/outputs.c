#include "formats/charts/svg.h"
#include "formats/read/reader.h"
#include "formats/write/regions.h"
#include "formats/write/result_json.h"
#include "formats/write/summary.h"
#include "targets.h"

/* Not by json_loadb() alone: the reader has given jansson an arena, which this call empties. */
void check_json(const struct buffer *text, struct buffer *faults)
{
    struct reader reader = {.path = "output"};
    if (!reader_parse_json(&reader, buffer_text(text), text->length) && !reader_failed(&reader))
        buffer_format(faults, "this is no JSON: %s\n", buffer_text(text));
    reader_close(&reader);
}

static void check_summary(const struct result *result, bool as_tree, struct buffer *faults)
{
    struct buffer text = {0};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    canvas.table_width = as_tree ? 0 : 60;
    summary_write(&canvas, result, (struct summary_form){!as_tree, as_tree});
    uint32_t character;
    for (const char *at = buffer_text(&text); *at;) {
        at += text_decode(at, &character);
        EXPECT(character == '\n' || !text_is_control(character));
    }
    buffer_release(&text);
}

void check_result_and_outputs(const struct result *result, struct buffer *faults)
{
    struct buffer text = {0};
    check_result(result, faults);
    result_add_json(&text, result, true);
    check_json(&text, faults);
    regions_add_csv(&text, result);
    svg_add_regions(&text, result);
    buffer_release(&text);
    check_summary(result, false, faults);
    check_summary(result, true, faults);
}
