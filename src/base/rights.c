#include "base/rights.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/privilege.h"
#include "base/output.h"

static int status_of(int error)
{
    if (error)
        print_error("cannot lower the program's capabilities: %s", strerror(-error));
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Another user's or group's id would count for every file that the caller names. */
int rights_confine(int argc, char **argv)
{
    if (getuid() == geteuid() && getgid() == getegid())
        return status_of(privilege_set_aside(argc, argv));
    print_error(
        "this program must not be set-user-ID or set-group-ID; use setcap, as install.md in "
        "its manual shows");
    return EXIT_FAILURE;
}

int rights_drop(void)
{
    return status_of(privilege_give_up());
}
