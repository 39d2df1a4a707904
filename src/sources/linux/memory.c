#include "sources/linux/memory.h"

#include <math.h>

#include "base/os/files.h"
#include "base/parse.h"

static double bytes_of(const char *meminfo, const char *key)
{
    uint64_t kibibytes;
    return find_line_u64(meminfo, key, &kibibytes) ? (double)kibibytes * 1024 : NAN;
}

int main_memory_read(struct os *os, struct main_memory *memory)
{
    char text[2048];
    int length = os_read_text(os, "/proc/meminfo", text, sizeof text);
    *memory = (struct main_memory){
        .total_bytes = bytes_of(text, "MemTotal:"),
        .available_bytes = bytes_of(text, "MemAvailable:"),
        .swap_total_bytes = bytes_of(text, "SwapTotal:"),
        .swap_free_bytes = bytes_of(text, "SwapFree:"),
    };
    return length < 0 ? length : 0;
}
