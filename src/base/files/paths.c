#include "base/files/paths.h"

#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/launcher.h"
#include "base/os/destination.h"
#include "base/os/os.h"

/* Each host or rank may have a folder of its own, which nothing else could make for it. */
static void make_folder_of(struct file_path path)
{
    char *slash = strrchr(path.text, '/');
    if (slash) {
        *slash = '\0';
        destination_make_folder(path.text, 0777);
    }
}

struct file_path path_prepare(const char *pattern)
{
    char host[OS_NAME_MAX] = "";
    gethostname(host, sizeof host - 1);
    int rank = launch_from_environment().rank;
    struct file_path path = {.is_own = false};
    struct buffer text = {0};
    bool has_host = false;
    for (; *pattern; pattern++) {
        char code = '\0';
        if (*pattern == '%' && pattern[1] && strchr("hrp%", pattern[1]))
            code = *++pattern;
        if (code == 'h')
            buffer_add(&text, host);
        else if (code == 'r')
            buffer_format(&text, "%d", rank < 0 ? 0 : rank);
        else if (code == 'p')
            buffer_format(&text, "%d", getpid());
        else
            buffer_add_bytes(&text, pattern, 1);
        path.is_own |= code == 'r' || code == 'p';
        has_host |= code == 'h';
    }
    if (text.failed || !text_copy(path.text, sizeof path.text, buffer_text(&text)))
        *path.text = '\0';
    buffer_release(&text);
    if (path.is_own || has_host)
        make_folder_of(path);
    return path;
}

struct file_path path_numbered(const char *path, int number)
{
    const char *dot = strrchr(text_base_name(path), '.');
    int stem_length = (int)(dot ? (size_t)(dot - path) : strlen(path));
    struct file_path numbered = {.is_own = false};
    if (!text_format(numbered.text, sizeof numbered.text, "%.*s%s%s", stem_length, path,
                     number ? TEXT(".ergtop-%d", number) : "", path + stem_length))
        *numbered.text = '\0';
    return numbered;
}
