#include "cli/launchers.h"

#include <string.h>

#include "base/buffer.h"
#include "base/os/clock.h"
#include "base/os/process.h"
#include "base/parse.h"

/* The looks grow rare, and miss only a launcher that ran for a small part of the time so far. */
static const int64_t SHORTEST_PAUSE_NS = 25 * NS_PER_MS;
enum {
    AGE_PER_PAUSE = 8,
    MOST_PROCESSES = 128
};

#define FOR_EACH_RANK(launcher)                                                                    \
    "use '" launcher " ergtop run --record job/%r.jsonl -- ...' and then 'ergtop report job'"
#define FOR_EACH_PROCESS(launcher)                                                                 \
    "use '" launcher " ergtop run --record job/%h-%p.jsonl -- ...' and then 'ergtop report job'"
#define IN_JOB_SCRIPT "put 'ergtop run --record job/%h-%p.jsonl -- ...' in the job's script"
#define IN_CONTAINER "start 'ergtop run' in the container, or give 'ergtop run -p' its process"

static const struct launcher {
    const char *name;
    const char *subcommands; /* that start tasks; NULL if it always does */
    const char *remedy;
} LAUNCHERS[] = {
    {"srun", NULL, FOR_EACH_RANK("srun")},
    {"sbatch", NULL, "in the job's script, " FOR_EACH_RANK("srun")},
    {"flux", "run submit bulksubmit batch alloc exec", FOR_EACH_RANK("flux run")},
    {"aprun", NULL, FOR_EACH_PROCESS("aprun")},
    {"jsrun", NULL, FOR_EACH_PROCESS("jsrun")},
    {"blaunch", NULL, FOR_EACH_PROCESS("blaunch")},
    {"pbsdsh", NULL, FOR_EACH_PROCESS("pbsdsh")},
    {"pdsh", NULL, FOR_EACH_PROCESS("pdsh")},
    {"qsub", NULL, IN_JOB_SCRIPT},
    {"bsub", NULL, IN_JOB_SCRIPT},
    {"ssh", NULL, "use 'ssh HOST ergtop run -- ...'"},
    {"docker", "run exec start up", IN_CONTAINER},
    {"docker-compose", "run exec start up", IN_CONTAINER},
    {"podman", "run exec start up", IN_CONTAINER},
    {"nerdctl", "run exec start up", IN_CONTAINER},
    {"kubectl", "run exec apply create", "start 'ergtop run' in the pod"},
};

static const char WRAPPERS[] =
    "env time timeout nice nohup stdbuf setsid taskset numactl sudo exec salloc sh bash dash zsh";

/* Options may stand between a launcher and its subcommand. */
static bool starts_tasks(const struct launcher *launcher, const char *arguments)
{
    if (!launcher->subcommands)
        return true;
    char list[OS_NAME_MAX], *cursor = list;
    text_copy(list, sizeof list, launcher->subcommands);
    for (const char *subcommand; (subcommand = text_next(&cursor, ' '));) {
        if (text_lists(arguments, ' ', subcommand))
            return true;
    }
    return false;
}

/* The bit of the launcher that has this name; else 0. NULL arguments are any. */
static unsigned find(const char *name, const char *arguments)
{
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS); i++) {
        if (text_equal(LAUNCHERS[i].name, name))
            return !arguments || starts_tasks(&LAUNCHERS[i], arguments) ? 1U << i : 0;
    }
    return 0;
}

/* Whether the word can come before the program: a wrapper, or its option, number or variable. */
static bool is_preamble(const char *word)
{
    return !*word || strchr("-0123456789", *word) || strchr(word, '=') ||
           text_lists(WRAPPERS, ' ', text_base_name(word));
}

static unsigned find_in_statement(char *rest)
{
    const char *word = text_next(&rest, ' ');
    while (word && is_preamble(word))
        word = text_next(&rest, ' ');
    return word ? find(text_base_name(word), rest) : 0;
}

void launchers_check_command(struct launchers *launchers, char *const *words)
{
    struct buffer line = {0};
    for (; *words; words++)
        buffer_format(&line, "%s ", *words);
    for (char *rest = line.bytes; rest && *rest;) {
        char *statement = rest;
        rest += strcspn(rest, ";&|\n");
        if (*rest)
            *rest++ = '\0';
        launchers->met |= find_in_statement(statement);
    }
    buffer_release(&line);
}

void launchers_check_process(struct launchers *launchers, struct os *os, int pid, const char *name)
{
    char line[COMMAND_LINE_MAX];
    if (find(name, NULL) & ~launchers->met)
        launchers->met |= find(name, process_read_command_line(os, pid, line) == 0 ? line : "");
}

/* Linux lists each process's children, so this costs the same however many the machine has. */
static void check_descendants(struct launchers *launchers, struct os *os, int root_pid)
{
    int pids[MOST_PROCESSES] = {root_pid};
    for (size_t i = 0, count = 1; i < count; i++) {
        struct process_status status;
        if (process_read_status(os, pids[i], &status) == 0)
            launchers_check_process(launchers, os, pids[i], status.name);
        char children[MOST_PROCESSES * sizeof "4194304"];
        if (os_read_text(os, PATH("/proc/%d/task/%d/children", pids[i], pids[i]), children,
                         sizeof children) < 0)
            continue;
        const char *cursor = children;
        for (uint64_t child; count < MOST_PROCESSES && scan_u64(&cursor, &child);)
            pids[count++] = (int)child;
    }
}

static int64_t next_look_ns(const struct launchers *launchers, int64_t start_ns)
{
    int64_t last_ns = max_ns(launchers->looked_ns, start_ns);
    return last_ns + max_ns((last_ns - start_ns) / AGE_PER_PAUSE, SHORTEST_PAUSE_NS);
}

int64_t launchers_watch(struct launchers *launchers, struct os *os, int pid, int64_t start_ns)
{
    if (clock_monotonic_ns() >= next_look_ns(launchers, start_ns)) {
        check_descendants(launchers, os, pid);
        launchers->looked_ns = clock_monotonic_ns();
    }
    return next_look_ns(launchers, start_ns);
}

void launchers_note(const struct launchers *launchers, struct analysis *analysis)
{
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS); i++) {
        if (launchers->met >> i & 1)
            analysis_note_loss(analysis,
                               "the tasks of %s, which were not its children, so these figures may "
                               "leave them out. To measure them, %s",
                               LAUNCHERS[i].name, LAUNCHERS[i].remedy);
    }
}
