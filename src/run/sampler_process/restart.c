#include "run/sampler_process/restart.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/self.h"
#include "base/parse.h"

/* Three descriptors, each plus 1 as two may be -1, then the socket's path. */
#define SAMPLER_VARIABLE "ERGTOP_READER"

static void exec_own_command_line(void)
{
    char program[PATH_MAX];
    struct buffer text = {0};
    self_add_arguments(&text);
    char **words = text.failed ? NULL : calloc(text.length + 1, sizeof *words);
    size_t count = 0;
    for (size_t at = 0; words && at < text.length; at += strlen(text.bytes + at) + 1)
        words[count++] = text.bytes + at;
    if (count && self_find_own_file(program) == 0)
        execv(program, words);
    free(words);
    buffer_release(&text);
}

void restart_as_sampler(struct server_files files)
{
    const int fds[] = {files.lock, files.listener, files.first_run};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fcntl(fds[i], F_SETFD, 0);
    struct short_text value =
        short_text("%d %d %d %s", fds[0] + 1, fds[1] + 1, fds[2] + 1, files.socket_path);
    /* Without the variable, the new process would run the command a second time. */
    if (*value.text && setenv(SAMPLER_VARIABLE, value.text, true) == 0)
        exec_own_command_line();
}

static bool scan_descriptor(const char **cursor, int *fd)
{
    uint64_t number;
    if (!scan_u64(cursor, &number) || number > INT_MAX)
        return false;
    *fd = (int)number - 1;
    return true;
}

bool restart_find_files(struct server_files *files)
{
    const char *text = getenv(SAMPLER_VARIABLE);
    if (!text || !scan_descriptor(&text, &files->lock) ||
        !scan_descriptor(&text, &files->listener) || !scan_descriptor(&text, &files->first_run))
        return false;
    files->socket_path = text_skip_blanks(text);
    return true;
}
