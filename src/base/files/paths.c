#include "base/files/paths.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/files/input_files.h"
#include "base/launcher.h"
#include "base/os/destination.h"
#include "base/os/os.h"

/* Each host, job or rank may have a folder of its own, which nothing else could make for it. */
static void make_folders_of(struct file_path path)
{
    for (char *slash = strchr(path.text, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (*path.text && access(path.text, F_OK) != 0)
            destination_make_folder(path.text, 0777);
        *slash = '/';
    }
}

/* An id is any text of the user's, and must neither leave the folder nor hide the file. */
static void add_id(struct buffer *text, const char *id)
{
    if (!*id)
        buffer_add(text, "0");
    for (const char *byte = id; *byte; byte++) {
        bool is_unfit = *byte == '/' || (unsigned char)*byte <= ' ' || (byte == id && *byte == '.');
        buffer_add_bytes(text, is_unfit ? "_" : byte, 1);
    }
}

struct file_path path_prepare(const char *pattern)
{
    char host[OS_NAME_MAX] = "";
    gethostname(host, sizeof host - 1);
    struct launch launch = launch_from_environment();
    struct file_path path = {.is_own = false};
    struct buffer text = {0};
    bool has_code = false;
    for (; *pattern; pattern++) {
        char code = '\0';
        if (*pattern == '%' && pattern[1] && strchr("hjsrp%", pattern[1]))
            code = *++pattern;
        if (code == 'h')
            buffer_add(&text, host);
        else if (code == 'j' || code == 's')
            add_id(&text, code == 'j' ? launch.job : launch.id);
        else if (code == 'r')
            buffer_format(&text, "%d", launch.rank < 0 ? 0 : launch.rank);
        else if (code == 'p')
            buffer_format(&text, "%d", getpid());
        else
            buffer_add_bytes(&text, pattern, 1);
        path.is_own |= code == 'r' || code == 'p';
        has_code |= code && code != '%';
    }
    if (text.failed || !text_copy(path.text, sizeof path.text, buffer_text(&text)))
        *path.text = '\0';
    buffer_release(&text);
    if (has_code)
        make_folders_of(path);
    return path;
}

struct file_path path_tagged(const char *path, const char *tag)
{
    const char *dot = strrchr(text_base_name(path), '.');
    int stem_length = (int)(dot ? (size_t)(dot - path) : strlen(path));
    struct file_path tagged = {.is_own = false};
    if (!text_format(tagged.text, sizeof tagged.text, "%.*s%s%s", stem_length, path, tag,
                     path + stem_length))
        *tagged.text = '\0';
    return tagged;
}

struct file_path path_numbered(const char *path, int number)
{
    return path_tagged(path, number ? TEXT(".ergtop-%d", number) : "");
}

bool path_holds_data(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size &&
           !input_stream_is(STDOUT_FILENO, &file) && !input_stream_is(STDERR_FILENO, &file);
}

int path_next_unused(const char *path, int number)
{
    while (path_holds_data(path_numbered(path, number).text))
        number++;
    return number;
}
