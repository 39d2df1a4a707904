#include "formats/read/merge.h"

void merge_end_file(struct merge *merge)
{
    if (merge->is_in_run)
        analysis_end_run(merge->analysis, false, -1);
    merge->is_in_run = false;
}

void merge_add_record(struct merge *merge, const struct record *line)
{
    if (line->type == RECORD_START)
        merge_end_file(merge);
    if (!merge->is_in_run)
        analysis_begin_run(merge->analysis, &line->header);
    merge->is_in_run = line->type != RECORD_END;
    ARRAY_EACH(const char *const, loss, &line->losses)
        analysis_note_loss(merge->analysis, "%s", *loss);
    if (line->type == RECORD_SAMPLE)
        analysis_add_sample(merge->analysis, line->snapshot);
    else if (line->type == RECORD_REGIONS)
        analysis_add_marks(merge->analysis, &line->marks);
    else if (line->type == RECORD_END)
        analysis_end_run(merge->analysis, true, line->exit_status);
}
