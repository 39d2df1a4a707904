/* A comparison for programs. */
#include "formats/write/comparison.h"
#include "formats/write/json.h"
#include "formats/write/jsonl.h"

enum {
    DECIMALS = 6,
    REGION_DECIMALS = 9
};

static void add_figures(struct buffer *out, const double figures[MEASURE_COUNT])
{
    static const char *const keys[] = {"energy_j", "duration_s", "mean_power_w"};
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        json_number_member(out, keys[measure], figures[measure], DECIMALS);
}

static void add_changes(struct buffer *out, const struct contender *contender)
{
    static const char *const names[] = {"energy", "time", "power"};
    static const char *const verdicts[] = {"unknown", "unclear", "less", "more"};
    static const char *const scatters[] = {"measured", "borrowed", "assumed"};
    json_text_member(out, "verdict", verdicts[change_verdict(contender->changes[MEASURE_ENERGY])]);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        struct change change = contender->changes[measure];
        json_number_member(out, TEXT("%s_ratio", names[measure]), change.ratio, DECIMALS);
        json_number_member(out, TEXT("%s_ratio_low", names[measure]), change.low, DECIMALS);
        json_number_member(out, TEXT("%s_ratio_high", names[measure]), change.high, DECIMALS);
    }
    json_text_member(out, "scatter", scatters[contender->scatter]);
}

static void add_regions(struct buffer *out, const struct contender *contender)
{
    json_begin_array(out, "regions");
    ARRAY_EACH(const struct region_change, change, &contender->region_changes) {
        json_begin_object(out);
        json_text_member(out, "path", change->path);
        json_number_member(out, "first_energy_j", change->before_j, REGION_DECIMALS);
        json_number_member(out, "energy_j", change->after_j, REGION_DECIMALS);
        json_number_member(out, "change_j", change->change_j, REGION_DECIMALS);
        json_number_member(out, "uncertainty_j", change->uncertainty_j, REGION_DECIMALS);
        json_flag_member(out, "apportioned", change->is_apportioned);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_contender(struct buffer *out, const struct contender *contender, bool is_first)
{
    json_begin_object(out);
    json_text_member(out, "name", contender->label);
    json_whole_member(out, "run_count", contender->run_count, 0);
    json_whole_member(out, "exit_status", contender->exit_status, 1);
    add_figures(out, contender->means);
    if (!is_first) {
        add_changes(out, contender);
        add_regions(out, contender);
    }
    json_begin_array(out, "runs");
    ARRAY_EACH(const struct trial, trial, &contender->trials) {
        json_begin_object(out);
        add_figures(out, trial->figures);
        buffer_add(out, "}");
    }
    buffer_add(out, "]}");
}

void comparison_add_json(struct buffer *out, const struct comparison *comparison)
{
    struct arena arena = {0};
    text_list notes = {0};
    comparison_list_notes(comparison, &arena, &notes);
    buffer_add(out, "{");
    json_number_member(out, "format", JSONL_FORMAT, 0);
    json_text_member(out, "compared", comparison->is_interleaved ? "commands" : "files");
    if (comparison->contenders->is_simulated)
        json_flag_member(out, "simulated", true);
    add_changes(out, &comparison->contenders[comparison->count - 1]);
    json_texts_member(out, "notes", notes.items, notes.count);
    json_begin_array(out, "contenders");
    for (size_t i = 0; i < comparison->count; i++)
        add_contender(out, &comparison->contenders[i], i == 0);
    buffer_add(out, "]}\n");
    out->failed |= arena.failed;
    arena_release(&arena);
}
