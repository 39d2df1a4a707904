/* What a capture may not hold: serial numbers, user and host names, command lines. */
#include <fnmatch.h>
#include <string.h>

#include "base/buffer.h"
#include "base/os/capture.h"

static const char *const PRIVATE_FILES[] = {
    "/proc/*/cmdline", "/proc/*/environ", "/proc/*/cgroup", "/proc/sys/kernel/*",
    "*/unique_id",     "*/serial_number", "/usr/*",         "/etc/*",
    "/var/*",
};

static const struct line_rule LINE_RULES[] = {
    {"/proc/cpuinfo", {"vendor_id", "model name"}, .keep = true},
    {"/proc/*/status", {"Uid:"}, .keep = true},
};

/* A wireless device's battery has a hwmon folder, and is named after its Bluetooth address. */
bool capture_path_is_private(const char *path)
{
    return strstr(path, "/power_supply/") != NULL;
}

static bool keeps_line(const struct line_rule *rule, const char *line, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(rule->lines) && rule->lines[i]; i++) {
        size_t prefix_length = strlen(rule->lines[i]);
        if (length >= prefix_length && memcmp(line, rule->lines[i], prefix_length) == 0)
            return rule->keep;
    }
    return !rule->keep;
}

static void filter_lines(const struct line_rule *rule, const char *line, size_t left,
                         struct buffer *out)
{
    while (left) {
        const char *newline = memchr(line, '\n', left);
        size_t length = newline ? (size_t)(newline - line) + 1 : left;
        if (keeps_line(rule, line, length))
            buffer_add_bytes(out, line, length);
        line += length;
        left -= length;
    }
}

static void drop_address(const char *bytes, size_t length, struct buffer *out)
{
    const char *at = memchr(bytes, '@', length);
    size_t kept = at ? (size_t)(at - bytes) : length;
    while (at && kept && bytes[kept - 1] != ' ')
        kept--;
    buffer_add_bytes(out, bytes, kept);
    buffer_add(out, at ? "\n" : "");
}

static const struct line_rule *find_rule(const struct line_rule *rules, size_t count,
                                         const char *path)
{
    for (size_t i = 0; i < count && rules[i].files; i++) {
        if (fnmatch(rules[i].files, path, 0) == 0)
            return &rules[i];
    }
    return NULL;
}

bool capture_scrub(driver_files_fn *driver_files, const char *path, const char *bytes,
                   size_t length, struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(PRIVATE_FILES); i++) {
        if (fnmatch(PRIVATE_FILES[i], path, 0) == 0)
            return false;
    }
    const struct line_rule *rule = find_rule(LINE_RULES, COUNT_OF(LINE_RULES), path);
    const struct driver_files *files;
    for (size_t i = 0; !rule && (files = driver_files(i)); i++)
        rule = find_rule(files->private_lines, COUNT_OF(files->private_lines), path);
    if (rule && rule->ends_at_address)
        drop_address(bytes, length, out);
    else if (rule)
        filter_lines(rule, bytes, length, out);
    else
        buffer_add_bytes(out, bytes, length);
    return true;
}
