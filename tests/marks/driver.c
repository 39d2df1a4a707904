/*
 * Calls a Kokkos tool as a script on standard input says, in the words that logging_tool.c prints.
 * More commands act as the program around Kokkos might.
 */
#include <dlfcn.h>
#include <ergtop.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "plugins/kokkos/callbacks.h"
#include "stand_in_nvtx.h"

static struct kokkos_tool tool;
static uint64_t ids[256];
static size_t id_count;
static uint32_t section_id;
static erg_region handles[16];
static size_t handle_count;
static bool shows_fences;

static void perform(char *line);

static char *after(char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

/* Ends the text at the mark, and gives what follows that. */
static char *split(char *text, const char *mark)
{
    char *found = strstr(text, mark);
    if (!found)
        return text + strlen(text);
    *found = '\0';
    return found + strlen(mark);
}

static struct space_handle space(const char *name)
{
    struct space_handle handle = {""};
    snprintf(handle.name, sizeof handle.name, "%s", name);
    return handle;
}

static void tell_of_fence(uint32_t device)
{
    if (shows_fences)
        printf("tool fence %u\n", device);
}

static void begin(char *kind)
{
    char *name = split(kind, " '");
    uint32_t device = (uint32_t)strtoul(split(name, "' dev="), NULL, 0);
    uint64_t *id = &ids[id_count++];
    *id = 0;
    (after(kind, "fence")             ? tool.begin_fence
     : after(kind, "parallel_for")    ? tool.begin_parallel_for
     : after(kind, "parallel_reduce") ? tool.begin_parallel_reduce
                                      : tool.begin_parallel_scan)(name, device, id);
}

static void end(char *kind)
{
    (after(kind, "fence")             ? tool.end_fence
     : after(kind, "parallel_for")    ? tool.end_parallel_for
     : after(kind, "parallel_reduce") ? tool.end_parallel_reduce
                                      : tool.end_parallel_scan)(ids[id_count ? --id_count : 0]);
}

static void copy(char *to_space)
{
    char *to = split(to_space, ":"), *from_space = split(to, " <- ");
    char *from = split(from_space, ":");
    uint64_t bytes = strtoull(split(from, " "), NULL, 10);
    tool.begin_deep_copy(space(to_space), to, NULL, space(from_space), from, NULL, bytes);
}

static void allocate(char *space_name, bool is_freed)
{
    char *label = split(space_name, " ");
    uint64_t bytes = strtoull(split(label, " "), NULL, 10);
    (is_freed ? tool.deallocate_data : tool.allocate_data)(space(space_name), label, NULL, bytes);
}

static bool set_up_tool(char *line)
{
    char *rest;
    struct tool_settings settings = {.requires_global_fencing = true};
    if ((rest = after(line, "init 0 ")))
        tool.init_library(0, strtoull(rest, NULL, 10), 0, NULL);
    else if ((rest = after(line, "settings"))) {
        tool.request_tool_settings(1, &settings);
        if (settings.requires_global_fencing)
            puts("Kokkos is asked to fence");
    } else if ((rest = after(line, "show fences")))
        shows_fences = true;
    else if ((rest = after(line, "tpi")))
        tool.provide_tool_programming_interface(1,
                                                (struct programming_interface){tell_of_fence, {0}});
    else if ((rest = after(line, "arg[0]=")))
        tool.parse_args(1, &rest);
    else if ((rest = after(line, "meta ")))
        tool.declare_metadata(rest, split(rest, "="));
    else if ((rest = after(line, "fini")))
        tool.finalize_library();
    return rest;
}

static bool call_tool(char *line)
{
    char *rest;
    if ((rest = after(line, "push ")))
        tool.push_profile_region(rest);
    else if ((rest = after(line, "pop")))
        tool.pop_profile_region();
    else if ((rest = after(line, "begin ")))
        begin(rest);
    else if ((rest = after(line, "end ")))
        end(rest);
    else if ((rest = after(line, "copy ")))
        copy(rest);
    else if ((rest = after(line, "endcopy")))
        tool.end_deep_copy();
    else if ((rest = after(line, "alloc ")) || (rest = after(line, "free ")))
        allocate(rest, *line == 'f');
    else if ((rest = after(line, "mksec ")))
        tool.create_profile_section(rest, &section_id);
    else if ((rest = after(line, "start")))
        tool.start_profile_section(section_id);
    else if ((rest = after(line, "stop")))
        tool.stop_profile_section(section_id);
    else if ((rest = after(line, "rmsec")))
        tool.destroy_profile_section(section_id);
    else if ((rest = after(line, "event ")))
        tool.profile_event(rest);
    return rest;
}

/* NOLINTBEGIN(misc-no-recursion): a command can hold commands */

/* Commands with "; " between them. */
static void *perform_all(void *commands)
{
    for (char *line = commands, *next; *line; line = next) {
        next = split(line, "; ");
        perform(line);
    }
    return NULL;
}

static void in_threads(char *line)
{
    enum {
        MOST_THREADS = 16
    };
    pthread_t threads[MOST_THREADS];
    char copies[MOST_THREADS][512];
    const char *commands = split(line, " ");
    long count = strtol(line, NULL, 10);
    for (long i = 0; i < count; i++) {
        snprintf(copies[i], sizeof copies[i], "%s", commands);
        pthread_create(&threads[i], NULL, perform_all, copies[i]);
    }
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void in_child(char *commands)
{
    fflush(stdout);
    pid_t child = fork();
    if (!child) {
        close(STDIN_FILENO);
        perform_all(commands);
        exit(EXIT_SUCCESS);
    }
    waitpid(child, NULL, 0);
}

static void in_shell(const char *command)
{
    pid_t child = fork();
    if (!child)
        _exit(execl("/bin/sh", "sh", "-c", command, NULL));
    waitpid(child, NULL, 0);
}

/* "COUNT NAMES" */
static void run_kernels(char *line)
{
    long name_count = strtol(split(line, " "), NULL, 10), count = strtol(line, NULL, 10);
    for (long i = 0; i < count; i++) {
        char name[32];
        uint64_t id = 0;
        snprintf(name, sizeof name, "k%ld", i % name_count);
        tool.begin_parallel_for(name, 1, &id);
        tool.end_parallel_for(id);
    }
}

static void mark_nvtx_range(const char *name)
{
    nvtx_push(name);
    nvtx_pop();
}

static void print_signals(void)
{
    enum {
        LAST_STANDARD_SIGNAL = 31
    };
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number <= LAST_STANDARD_SIGNAL; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        putchar(sigismember(&blocked, number) ? 'B' : action.sa_handler == SIG_DFL ? '.' : 'H');
    }
    putchar('\n');
}

/* "PARENT NAME", with "@DEVICE" or without. */
static void open_handle(char *line)
{
    char *name = split(line, " "), *device = split(name, "@");
    erg_region parent = handles[strtol(line, NULL, 10)];
    handles[++handle_count] = erg_region_open(name, parent, *device ? device : NULL);
}

static void act(char *line)
{
    char *rest;
    if ((rest = after(line, "sleep ")))
        usleep(1000 * (unsigned)strtol(rest, NULL, 10));
    else if ((rest = after(line, "threads ")))
        in_threads(rest);
    else if ((rest = after(line, "fork ")))
        in_child(rest);
    else if ((rest = after(line, "kernels ")))
        run_kernels(rest);
    else if ((rest = after(line, "nvtx ")))
        mark_nvtx_range(rest);
    else if ((rest = after(line, "C begin ")))
        erg_region_begin(rest);
    else if ((rest = after(line, "C open ")))
        open_handle(rest);
    else if ((rest = after(line, "C close ")))
        erg_region_close(handles[strtol(rest, NULL, 10)]);
    else if ((rest = after(line, "C work ")))
        erg_region_add_work(rest, strtod(split(rest, " "), NULL));
    else if (after(line, "C end"))
        erg_region_end();
    else if ((rest = after(line, "locale ")))
        printf("%s %.1f\n", setlocale(LC_ALL, rest), 0.5);
    else if ((rest = after(line, "exit ")))
        exit((int)strtol(rest, NULL, 10));
    else if (after(line, "kill"))
        raise(SIGKILL);
    else if ((rest = after(line, "system ")))
        in_shell(rest);
    else if ((rest = after(line, "say ")))
        puts(rest);
    else if (after(line, "signals"))
        print_signals();
    else
        abort();
}

static void perform(char *line)
{
    if (!set_up_tool(line) && !call_tool(line))
        act(line);
}

/* NOLINTEND(misc-no-recursion) */

int main(void)
{
    char *list = getenv("KOKKOS_TOOLS_LIBS"), line[4096];
    snprintf(line, sizeof line, "%s", list ? list : "");
    split(line, ";");
    void *library = *line ? dlopen(line, RTLD_NOW | RTLD_GLOBAL) : NULL, *address;
#define FIND_CALLBACK(name, parameters)                                                            \
    address = library ? dlsym(library, "kokkosp_" #name) : NULL;                                   \
    memcpy(&tool.name, &address, sizeof address);
    KOKKOS_CALLBACKS(FIND_CALLBACK)
    while (fgets(line, sizeof line, stdin)) {
        split(line, "\n");
        perform(line);
    }
    return 0;
}
