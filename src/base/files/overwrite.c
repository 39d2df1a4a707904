#include "base/files/overwrite.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/files/gzip_hooks.h"
#include "base/files/input_files.h"
#include "base/os/destination.h"
#include "base/output.h"

enum {
    START_BYTES = 8192
};

#define KOKKOS_TIMES "start_time_epoch_ms,end_time_epoch_ms,duration_ms\n*"

/* How each kind begins, as patterns for fnmatch(). They must hold for every release's files. */
static const struct {
    const char *name;
    const char *starts[5];
} KINDS[OUTPUT_KIND_COUNT] = {
    [OUTPUT_RECORDING] = {"a recording", {"{\"format\":[1-9],\"type\":*"}},
    [OUTPUT_COMPARISON] = {"a comparison", {"{\"format\":[1-9],\"compared\":*"}},
    [OUTPUT_MARKDOWN] = {"a comparison in Markdown", {"<!-- ergtop compare -->\n*"}},
    [OUTPUT_RESULT] = {"a result",
                       {"{\"format\":[1-9],*\"command\":\\[*",
                        "{\"format\":[1-9],*\"duration_s\":*"}},
    [OUTPUT_REGIONS] = {"a table of regions", {"name,path,kind,calls,time_s,self_time_s,*"}},
    [OUTPUT_BILL_JSON] = {"a bill in JSON", {"{\"type\":\"bill\",\"format\":[1-9],*"}},
    [OUTPUT_BILL_CSV] = {"a bill in CSV", {"kind,name,id,user,energy_kwh,*"}},
    [OUTPUT_TRACE] = {"a trace",
                      {"{\"displayTimeUnit\":\"ns\",\"traceEvents\":\\[\n"
                       "{\"ph\":\"M\",\"name\":\"process_name\",*"}},
    [OUTPUT_PAGE] = {"a page",
                     {"<!DOCTYPE html>\n*script-src 'unsafe-inline'\">\n"
                      "<link rel=\"icon\" href=\"data:,\">\n<title>Energy of*"}},
    [OUTPUT_CHART] = {"a chart",
                      {"<svg xmlns=* role=\"img\" font-family=\"Helvetica,Arial,sans-serif\" "
                       "font-size=\"13\" fill=\"#1a1a1a\">\n<title>*"}},
    [OUTPUT_KOKKOS_TABLE] = {"a Kokkos table",
                             {"timestamp_nanoseconds,power_watts\n*", "name,type," KOKKOS_TIMES,
                              "name," KOKKOS_TIMES, "id,parent_id,name,category,start_ns,end_ns\n*",
                              "timestamp_ns,domain,device_id,power_watts,energy_joules\n*"}},
    [OUTPUT_KOKKOS_METADATA] = {"Kokkos metadata",
                                {"{\"spec_version\":\"1.0\",*,\"kokkos_backend\":\"unknown\",*"}},
    [OUTPUT_INTEL_JSON] = {"intel_gpu_top's JSON",
                           {"\\[\n\n{\n\t\"period\": {\n*", "\\[\n\n", "\\[\n\n]\n",
                            "\n{\n\t\"period\": {\n*"}},
    [OUTPUT_INTEL_CSV] = {"intel_gpu_top's CSV", {"Freq *MHz req,Freq *"}},
    [OUTPUT_INTEL_TEXT] = {"intel_gpu_top's text", {" Freq *MHz *\n* req * act *"}},
    [OUTPUT_QMASSA] = {"a log of qmassa", {"\"2.[0-9]\"\n{\"dev_slots\":*"}},
};

/* Results that someone has gathered in one file are not a file that we wrote. */
static bool has_several_lines(const char *start)
{
    const char *line_end = strchr(start, '\n');
    return line_end && line_end[1];
}

/* Closes the file. What cannot be read leaves `out` empty. */
static void read_start(int fd, char *out, size_t size)
{
    if (gzip_hooks) {
        gzip_hooks->read_start(fd, out, size);
        return;
    }
    if (read(fd, out, size) < 0)
        *out = '\0';
    close(fd);
}

/* OUTPUT_KIND_COUNT for a file that is none of ours, or cannot be read. */
static enum output_kind recognise(const char *path)
{
    char start[START_BYTES] = "";
    int fd = destination_open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return OUTPUT_KIND_COUNT;
    read_start(fd, start, sizeof start - 1);
    /* Some C libraries match nothing in a text that is not valid in the locale. */
    for (char *byte = start; *byte; byte++) {
        if ((unsigned char)*byte > SCHAR_MAX)
            *byte = '?';
    }
    for (enum output_kind kind = 0; kind < OUTPUT_KIND_COUNT; kind++) {
        for (size_t i = 0; i < COUNT_OF(KINDS[kind].starts) && KINDS[kind].starts[i]; i++) {
            if (fnmatch(KINDS[kind].starts[i], start, 0) == 0)
                return (kind == OUTPUT_RESULT || kind == OUTPUT_COMPARISON) &&
                               has_several_lines(start)
                           ? OUTPUT_KIND_COUNT
                           : kind;
        }
    }
    return OUTPUT_KIND_COUNT;
}

/* The Kokkos tools write the same tables, so only the metadata beside one tells whose it is. */
static bool has_kokkos_metadata(const char *table)
{
    const char *name = text_base_name(table);
    if (!text_lists("events.csv power_samples.csv", ' ', name))
        return true;
    char path[PATH_MAX];
    struct stat status;
    return text_format(path, sizeof path, "%.*smetadata.json", (int)(name - table), table) &&
           stat(path, &status) == 0 &&
           (!status.st_size || recognise(path) == OUTPUT_KOKKOS_METADATA);
}

static bool is_replaceable(const char *path, enum output_kind found, enum output_kind kind)
{
    if (found != kind || kind == OUTPUT_RECORDING)
        return false;
    return kind != OUTPUT_KOKKOS_TABLE || has_kokkos_metadata(path);
}

static int refuse(const char *path, enum output_kind found, enum output_kind kind,
                  const struct overwrite_rules *rules)
{
    const char *remedy = rules->offers_force ? "choose another name, or --force overwrites it"
                                             : "remove it, or choose another name";
    if (found == OUTPUT_RECORDING && kind == OUTPUT_RECORDING)
        return FAIL_WITH("'%s' exists; %s", path, remedy);
    if (found < OUTPUT_KIND_COUNT && found != kind)
        return FAIL_WITH("'%s' is %s, which %s must not replace; %s", path, KINDS[found].name,
                         KINDS[kind].name, remedy);
    return FAIL_WITH("'%s' exists, and is not %s that ergtop wrote; %s", path, KINDS[kind].name,
                     remedy);
}

/* An earlier report in a folder of recordings is no input, as it holds no samples. */
static bool is_input(const struct stat *file, bool holds_nothing_else,
                     const struct overwrite_rules *rules)
{
    if (rules->command && input_files_of_command_include(rules->command, file))
        return true;
    for (char *const *path = rules->recordings; path && *path; path++) {
        if (input_file_is(*path, file) ||
            (!holds_nothing_else && input_folder_includes(*path, file)))
            return true;
    }
    return false;
}

int overwrite_check(const char *path, enum output_kind kind, const struct overwrite_rules *rules)
{
    struct stat file;
    struct destination place;
    /* Where the way to it is barred, opening it will fail and say why. */
    if (!path || destination_find(path, &place) != 0)
        return EXIT_SUCCESS;
    bool exists = fstatat(place.folder_fd, place.name, &file, 0) == 0;
    close(place.folder_fd);
    if (!exists || !S_ISREG(file.st_mode))
        return EXIT_SUCCESS;
    enum output_kind found = recognise(path);
    bool is_spare = !file.st_size || is_replaceable(path, found, kind);
    if (is_input(&file, is_spare, rules))
        return FAIL_WITH(
            "'%s' is also an input, which not even --force overwrites; choose another name", path);
    /* The file behind standard output or error is only ever added to. */
    if (is_spare || rules->force || input_stream_is(STDOUT_FILENO, &file) ||
        input_stream_is(STDERR_FILENO, &file))
        return EXIT_SUCCESS;
    return refuse(path, found, kind, rules);
}
