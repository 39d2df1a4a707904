#include "model/work.h"

#include <string.h>

#include "base/parse.h"

/* Above the operations of any training run, and far below where a sum would overflow. */
static const double MOST_AMOUNT = 1e30;

bool work_is_sound(struct work_amount work)
{
    return work.unit && *work.unit && strnlen(work.unit, WORK_UNIT_MAX + 1) <= WORK_UNIT_MAX &&
           work.amount >= 0 && work.amount <= MOST_AMOUNT;
}

struct work_amount *work_add(work_list *list, struct arena *arena, struct work_amount work)
{
    struct work_amount *sum = ARRAY_FIND(list, &work.unit, order_texts);
    if (sum) {
        sum->amount += work.amount;
        return sum;
    }
    work.unit = list->count < WORK_UNIT_LIMIT ? arena_copy(arena, work.unit) : NULL;
    return work.unit ? ARENA_APPEND(arena, list, &work) : NULL;
}

bool work_parse(work_list *list, struct arena *arena, const char *text)
{
    for (;; text++) {
        text = text_skip_blanks(text);
        size_t length = strcspn(text, "=,");
        char *unit = arena_format(arena, "%.*s", (int)length, text);
        struct work_amount work = {unit, 0};
        text += length;
        if (!unit || *text++ != '=' || !scan_real(&text, &work.amount))
            return false;
        text_trim_end(unit);
        if (!work_is_sound(work) || work.amount == 0 || !work_add(list, arena, work))
            return false;
        if (*text != ',')
            return !*text;
    }
}
