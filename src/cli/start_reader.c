/* Files are read by a second program, so that this one loads none of the libraries for that. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/os/self.h"
#include "cli/options.h"

#define READER_PROGRAM "ergtop-reader"

int file_command_run(const struct options *options)
{
    char path[PATH_MAX];
    int error = self_find_companion(READER_PROGRAM, path);
    if (!error && execv(path, options->argv) != 0)
        error = -errno;
    return FAIL_WITH("'%s' needs " READER_PROGRAM ", which is installed with ergtop: %s",
                     file_command_name(options), strerror(-error));
}
