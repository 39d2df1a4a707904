#include "base/os/os.h"

#include <string.h>

struct os *os_retain(struct os *os)
{
    atomic_fetch_add(&os->references, 1);
    return os;
}

void os_release(struct os *os)
{
    if (os && atomic_fetch_sub(&os->references, 1) == 1)
        os->destroy(os);
}

void os_inherit(struct os *wrapper, const struct os *inner)
{
    memcpy(wrapper, inner, sizeof *wrapper);
    atomic_init(&wrapper->references, 1);
}
