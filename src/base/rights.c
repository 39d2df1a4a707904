#include "base/rights.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/privilege.h"
#include "base/output.h"

static int status_of(int error)
{
    if (error)
        return FAIL_WITH("cannot lower the program's capabilities: %s", strerror(-error));
    return EXIT_SUCCESS;
}

/* Another user's or group's id would count for every file that the caller names. */
int rights_confine(int argc, char **argv)
{
    if (getuid() == geteuid() && getgid() == getegid())
        return status_of(privilege_set_aside(argc, argv));
    return FAIL_WITH(
        "this program must not be set-user-ID or set-group-ID; use setcap, as install.md in "
        "its manual shows");
}

int rights_drop(void)
{
    return status_of(privilege_give_up());
}
