/* macOS has no file capabilities. */
#include "base/os/privilege.h"

#include <unistd.h>

bool privilege_is_lent(void)
{
    return issetugid();
}

int privilege_set_aside(int argc, char **argv)
{
    (void)argc, (void)argv;
    return 0;
}

void privilege_raise(void)
{
}

int privilege_lower(void)
{
    return 0;
}

int privilege_give_up(void)
{
    return 0;
}
