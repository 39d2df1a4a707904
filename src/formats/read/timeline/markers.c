#include "formats/read/timeline/markers.h"

#include <string.h>

#include "base/parse.h"

/* torch.autograd.profiler.emit_nvtx() writes "aten::mm, seq = 7, op_id = 12, sizes = [[4, 4]]". */
static char *find_pytorch_details(char *name)
{
    static const char *const keys[] = {"seq = ", "op_id = ", "sizes = "};
    for (char *comma = name; (comma = strstr(comma, ", ")); comma++) {
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            if (text_after(comma + 2, keys[i]))
                return comma;
        }
    }
    return NULL;
}

void markers_add_range(struct builder *builder, struct host_range range)
{
    char name[MARK_NAME_MAX + 1];
    text_copy(name, sizeof name, range.name);
    range.name = name;
    range.kind = MARK_ANNOTATION;
    char *details = find_pytorch_details(name);
    if (details) {
        const char *digits = text_after(details, ", seq = ");
        uint64_t sequence = 0;
        range.has_sequence = digits && scan_u64(&digits, &sequence);
        range.sequence = (uint32_t)sequence;
        *details = '\0';
        range.is_backward = range.has_sequence && strstr(name, "Backward");
        /* A record_function() has those details too. */
        if (range.has_sequence || strstr(name, "::"))
            range.kind = MARK_OPERATOR;
    }
    builder_add_range(builder, &range);
}

/* The function's bits number the partitions of a GPU, which share its sensor. */
struct short_text rocm_pci_address(int64_t domain, int64_t location_id)
{
    return short_text("%04x:%02x:%02x.0", (unsigned)domain, (unsigned)location_id >> 8 & 0xFF,
                      (unsigned)location_id >> 3 & 0x1F);
}
