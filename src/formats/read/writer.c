#include "formats/read/writer.h"

#include "formats/write/jsonl.h"

/* Our own text is kept, with any keys of a later release. */
void record_write(struct buffer *out, const struct record *line)
{
    if (line->text) {
        buffer_add(out, line->text);
        buffer_add(out, "\n");
    } else if (line->type == RECORD_START) {
        jsonl_add_start(out, &line->header);
    } else if (line->type == RECORD_SAMPLE) {
        jsonl_add_sample(out, line->snapshot);
    } else if (line->type == RECORD_REGIONS) {
        jsonl_add_marks(out, &line->marks);
    } else {
        jsonl_add_end(out, line->exit_status, &line->losses);
    }
}
