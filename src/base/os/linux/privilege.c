#include "base/os/privilege.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/files.h"

enum level {
    GIVEN_UP,
    LOWERED,
    RAISED
};

static bool is_set_aside, is_given_up;
static char *first_variable;

bool privilege_is_lent(void)
{
    return getauxval(AT_SECURE) && !is_given_up;
}

static int set_level(enum level level)
{
    struct __user_cap_header_struct thread = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &thread, sets) != 0)
        return -errno;
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        sets[i].effective = level == RAISED ? sets[i].permitted : 0;
        sets[i].permitted = level == GIVEN_UP ? 0 : sets[i].permitted;
    }
    return syscall(SYS_capset, &thread, sets) == 0 ? 0 : -errno;
}

/* Root's capabilities are its own, though a security module may mark the process as this is. */
int privilege_set_aside(int argc, char **argv)
{
    if (!privilege_is_lent() || getuid() == 0)
        return 0;
    is_set_aside = true;
    first_variable = argc ? strchr(argv[argc - 1], '\0') + 1 : NULL;
    return set_level(LOWERED);
}

void privilege_raise(void)
{
    if (is_set_aside)
        set_level(RAISED);
}

int privilege_lower(void)
{
    return is_set_aside ? set_level(LOWERED) : 0;
}

/*
 * The loader has taken LD_LIBRARY_PATH, TMPDIR and others out of `environ`, and a command needs
 * them. Their texts still lie where the kernel put them, between the arguments and the file's name.
 */
static void restore_environment(void)
{
    uintptr_t end = getauxval(AT_EXECFN);
    for (char *text = first_variable; text && (uintptr_t)text < end; text += strlen(text) + 1) {
        int length = (int)strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
        if (text[length] == '=')
            setenv(PATH("%.*s", length, text), text + length + 1, false);
    }
}

int privilege_give_up(void)
{
    int error = is_set_aside ? set_level(GIVEN_UP) : 0;
    if (error || !is_set_aside)
        return error;
    is_set_aside = false;
    is_given_up = true;
    /* Or the command could not open the marks' memory through /proc. */
    prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L);
    restore_environment();
    return 0;
}
