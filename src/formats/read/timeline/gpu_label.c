#include "formats/read/timeline/gpu_label.h"

#include <limits.h>

#include "base/parse.h"

const char *gpu_label_write(struct arena *arena, struct gpu_label label)
{
    return arena_format(arena, "gpu %d of process %d%s%.100s",
                        label.ordinal > 0 ? label.ordinal : 0, label.pid > 0 ? label.pid : 0,
                        label.identity ? " is " : "", label.identity ? label.identity : "");
}

static bool take_number(const char **text, const char *before, int *number)
{
    uint64_t value;
    *text = text_after(*text, before);
    if (!*text || !scan_u64(text, &value) || value > INT_MAX)
        return false;
    *number = (int)value;
    return true;
}

bool gpu_label_read(const char *text, struct gpu_label *label)
{
    if (!text || !take_number(&text, "gpu ", &label->ordinal) ||
        !take_number(&text, " of process ", &label->pid))
        return false;
    label->identity = text_after(text, " is ");
    return true;
}
