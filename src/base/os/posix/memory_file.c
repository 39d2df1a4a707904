#include "base/os/memory_file.h"

#include <sys/resource.h>

bool memory_file_may_have(size_t size_bytes)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= size_bytes;
}
