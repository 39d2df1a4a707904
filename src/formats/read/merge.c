#include "formats/read/merge.h"

void merge_end_file(struct merge *merge)
{
    if (merge->is_in_run)
        ledger_end_run(merge->ledger, false, -1);
    merge->is_in_run = false;
}

void merge_add_line(struct merge *merge, const struct recording_line *line)
{
    if (line->type == LINE_START)
        merge_end_file(merge);
    if (!merge->is_in_run)
        ledger_begin_run(merge->ledger, &line->header);
    merge->is_in_run = line->type != LINE_END;
    ARRAY_EACH(const char *const, loss, &line->losses)
        ledger_note_loss(merge->ledger, "%s", *loss);
    if (line->type == LINE_SAMPLE)
        ledger_add_line(merge->ledger, line->snapshot);
    else if (line->type == LINE_REGIONS)
        ledger_add_marks(merge->ledger, &line->marks);
    else if (line->type == LINE_END)
        ledger_end_run(merge->ledger, true, line->exit_status);
}
