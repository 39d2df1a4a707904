/* The table of options, and --help, which is made from it and from that of the commands. */
#include "cli/option_table.h"

#include <stdio.h>
#include <string.h>

enum {
    PAGE_WIDTH = 80,
    HELP_COLUMN = 24
};

enum {
    LIVE = 1 << COMMAND_LIVE,
    LIST = 1 << COMMAND_LIST,
    PIPE = 1 << COMMAND_PIPE,
    DOCTOR = 1 << COMMAND_DOCTOR,
    RUN = 1 << COMMAND_RUN,
    COMPARE = 1 << COMMAND_COMPARE,
    REPLAY = 1 << COMMAND_REPLAY,
    REPORT = 1 << COMMAND_REPORT,
    PLOT = 1 << COMMAND_PLOT,
    EXPORT = 1 << COMMAND_EXPORT,
    SERVE = 1 << COMMAND_SERVE,
    AS = 1 << COMMAND_AS,
    FILES = REPLAY | REPORT | PLOT | EXPORT,
    READERS = LIVE | LIST | PIPE | RUN | COMPARE | SERVE | DOCTOR,
    WRITERS = LIVE | PIPE | RUN | COMPARE | REPORT | PLOT | AS,
    PRICED = RUN | REPORT,
    ALL = (1 << COMMAND_COUNT) - 1,
};

#define MEMBER(name) offsetof(struct options, name)

/* clang-format off */
const struct option_row OPTION_ROWS[] = {
    {"interval", 'i', OPTION_DURATION, "TIME", MEMBER(interval_s), (READERS & ~LIST) | FILES,
     "time between samples, such as 250ms, 2s or 1m; a bare number is in ms (default: 1s)"},
    {"count", 'n', OPTION_COUNT, "N", MEMBER(count), LIVE | PIPE,
     "stop after N samples"},
    {"device", 'd', OPTION_LIST, "LIST", MEMBER(devices), READERS | FILES,
     "only these devices, separated by commas; each is a number, a name such as card0, an "
     "address or a UUID"},
    {"pid", 'p', OPTION_PID, "PID", MEMBER(pid), LIVE | PIPE | RUN,
     "only this process and its descendants, until they end"},
    {"all", 'a', OPTION_FLAG, NULL, MEMBER(all), (READERS & ~(RUN | COMPARE)) | REPLAY,
     "also show idle processes, and display adapters that report nothing"},
    {"format", 'f', OPTION_ONE_OF, "jsonl|csv|trace", MEMBER(format), PIPE | EXPORT,
     "the format to write (default: jsonl); a trace is for Perfetto"},
    {"table", 0, OPTION_ONE_OF, "samples|devices|clients|regions", MEMBER(table), PIPE | EXPORT,
     "what a row of the CSV is (default: samples)"},
    {"from", 0, OPTION_TIME, "TIME", MEMBER(from), FILES,
     "begin at a time after the start, such as 90s, or at a date, such as 2026-03-01 or "
     "2026-03-01T12:00:00Z"},
    {"to", 0, OPTION_TIME, "TIME", MEMBER(to), FILES,
     "end at such a time or date"},
    {"columns", 0, OPTION_TEXT, "LIST", MEMBER(columns), FILES,
     "name the columns of a log of nvidia-smi that has no header, separated by commas"},
    {"output", 'o', OPTION_TEXT, "PREFIX", MEMBER(output), PLOT,
     "write the charts as PREFIX-DEVICE-CHART.svg"},
    {"charts", 0, OPTION_LIST, "LIST", MEMBER(charts), PLOT,
     "only these charts: total, power, energy, engines, memory, frequency, temperatures, fans, "
     "regions"},
    {"html", 0, OPTION_TEXT, "FILE", MEMBER(html), REPORT,
     "also write a web page with charts"},
    {"record", 0, OPTION_TEXT, "FILE", MEMBER(record), LIVE | PIPE | RUN,
     "also save the samples; in the name, %h, %j, %s, %r and %p become the host, job, step, "
     "rank and PID"},
    {"force", 0, OPTION_FLAG, NULL, MEMBER(force), WRITERS,
     "let an output replace any file except an input"},
    {"json", 0, OPTION_TEXT, "FILE", MEMBER(json), RUN | COMPARE | REPORT,
     "also write the result as JSON; - is standard output"},
    {"regions", 0, OPTION_FLAG, NULL, MEMBER(regions), RUN | COMPARE,
     "also measure each Kokkos kernel and NVTX range"},
    {"kernels", 0, OPTION_FLAG, NULL, MEMBER(kernels), RUN | COMPARE,
     "also measure each CUDA kernel"},
    {"tree", 0, OPTION_FLAG, NULL, MEMBER(tree), RUN | REPORT,
     "show the regions (measured parts of a program) as a tree"},
    {"csv", 0, OPTION_TEXT, "FILE", MEMBER(csv), RUN | REPORT,
     "also write the regions as CSV; - is standard output"},
    {"trace", 0, OPTION_TEXT, "FILE", MEMBER(trace), RUN,
     "also write each call and the power as a Perfetto trace"},
    {"kokkos-files", 0, OPTION_TEXT, "DIR", MEMBER(kokkos_files), RUN,
     "also write the files of the Kokkos energy tools"},
    {"work", 0, OPTION_LIST, "UNIT=N", MEMBER(work), RUN,
     "also give the energy per unit of work, as in tokens=4096"},
    {"repeat", 0, OPTION_COUNT, "N", MEMBER(repeat), RUN | COMPARE,
     "run the command N times, and give the mean and spread"},
    {"warmup", 0, OPTION_TEXT, "N", MEMBER(warmup), COMPARE,
     "first run each command N times unmeasured (default: 1)"},
    {"fail-above", 0, OPTION_PERCENTAGE, "PERCENT", MEMBER(fail_above), COMPARE,
     "exit with 3 if the energy surely grew by more than this, such as 5%"},
    {"markdown", 0, OPTION_TEXT, "FILE", MEMBER(markdown), COMPARE,
     "also write the result for a pull request; - is standard output"},
    {"baseline", 0, OPTION_DURATION, "TIME", MEMBER(baseline_s), RUN,
     "first measure the idle power for this long"},
    {"energy-period", 0, OPTION_DURATION, "TIME", MEMBER(energy_period_s), RUN | COMPARE,
     "time between reads of the energy sensors (default: 20ms)"},
    {"host", 0, OPTION_VALUES, "HOSTS", MEMBER(hosts), LIVE,
     "watch these hosts through ssh: a,b or gpu[01-32], or a file of names"},
    {"remote-ergtop", 0, OPTION_TEXT, "COMMAND", MEMBER(remote_ergtop), LIVE,
     "what starts ergtop on those hosts (default: ergtop)"},
    {"prometheus", 0, OPTION_TEXT, "URL", MEMBER(prometheus), LIVE | REPORT,
     "watch the nodes whose 'ergtop serve' this server scrapes"},
    {"token-file", 0, OPTION_TEXT, "FILE", MEMBER(token_file), LIVE | REPORT,
     "read Prometheus's bearer token from this file, instead of from $ERGTOP_PROMETHEUS_TOKEN"},
    {"match", 0, OPTION_TEXT, "LABELS", MEMBER(match), LIVE | REPORT,
     "only nodes with these labels, such as cluster=\"a\""},
    {"price", 0, OPTION_TEXT, "AMOUNT", MEMBER(rates.price), PRICED,
     "add the cost at this price per kWh, such as 0.30EUR"},
    {"carbon", 0, OPTION_TEXT, "GRAMS", MEMBER(rates.carbon), PRICED,
     "add the emissions at this many grams of CO2e per kWh"},
    {"pue", 0, OPTION_TEXT, "FACTOR", MEMBER(rates.pue), PRICED,
     "multiply the energy for cost and emissions by the data centre's overhead, such as 1.2"},
    {"methods", 0, OPTION_FLAG, NULL, MEMBER(methods), REPORT,
     "print a paragraph for a paper instead of the tables"},
    {"listen", 0, OPTION_TEXT, "HOST:PORT", MEMBER(listen), SERVE,
     "the address to listen on (default: 127.0.0.1:9835); without a host, every IPv4 address"},
    {"by", 0, OPTION_LIST, "WHAT", MEMBER(by), RUN | COMPARE | REPORT | SERVE,
     "add up the regions by kernel, operator, module or annotation"},
    {"names", 0, OPTION_ONE_OF, "ergtop|dcgm", MEMBER(names), SERVE,
     "with dcgm, also give the default series of dcgm-exporter"},
    {"node-name", 0, OPTION_TEXT, "NAME", MEMBER(node_name), SERVE,
     "the host's name to report, for use in a container"},
    {"max-groups", 0, OPTION_COUNT, "N", MEMBER(max_groups), SERVE,
     "give series to at most N users, N jobs and so on, and add up the rest as \"other\" "
     "(default: 256)"},
    {"keep", 0, OPTION_DURATION, "TIME", MEMBER(keep_s), SERVE,
     "how long a job or other group keeps its series after it ends (default: 5m)"},
    {"command-lines", 0, OPTION_FLAG, NULL, MEMBER(command_lines), ALL & ~(LIST | DOCTOR | PLOT),
     "give whole command lines, which can hold secrets"},
    {"idle-timeout", 0, OPTION_DURATION, "TIME", MEMBER(idle_timeout_s), SERVE,
     "close a connection that sends no request for this long (default: 30s)"},
    {"capture", 0, OPTION_TEXT, "DIR", MEMBER(capture), DOCTOR,
     "save what was read, for a bug report or for --root"},
    {"source", 0, OPTION_LIST, "LIST", MEMBER(sources), READERS,
     "read only these sources, such as drm or default,variorum"},
    {"root", 0, OPTION_TEXT, "DIR", MEMBER(root), READERS | AS,
     "read sys/, proc/ and dev/ under DIR, or read a capture that 'ergtop doctor' saved there"},
    {"demo", 0, OPTION_OPTIONAL_TEXT, "MACHINE", MEMBER(demo), READERS | AS,
     "watch a simulated machine"},
    {"demo-if-no-gpu", 0, OPTION_FLAG, NULL, MEMBER(demo_if_no_gpu), LIVE,
     "watch a simulated machine if this one has no GPU"},
    {"help", 'h', OPTION_FLAG, NULL, MEMBER(help), ALL,
     "show this help"},
    {"version", 'V', OPTION_FLAG, NULL, MEMBER(version), ALL,
     "show the version"},
    {0},
};

/* For the commands in which an option means something else than its row says. */
static const struct {
    const char *name;
    unsigned commands;
    const char *help;
} OWN_HELPS[] = {
    {"interval", FILES,
     "time between the rows of a log that has no times"},
    {"format", PIPE,
     "jsonl (the default) or csv; only 'export' writes a trace"},
    {"from", REPORT,
     "begin at a time after the start, such as 90s, or at a date, such as 2026-03-01 or "
     "2026-03-01T12:00:00Z; with Prometheus, 1d means a day ago"},
    {"pid", RUN,
     "measure this running process instead of a command"},
    {"csv", REPORT,
     "also write the regions or the bill as CSV; - is standard output"},
    {"repeat", COMPARE,
     "run each command N times (default: 10)"},
    {"prometheus", REPORT,
     "make a bill from this server, which scrapes 'ergtop serve'"},
    {"by", REPORT,
     "add up the regions by kernel, operator, module or annotation; or make a bill by user, "
     "job, pod, namespace, container or node"},
    {"by", SERVE,
     "give series for each user, job, pod, container or process, or none (default: "
     "user,job,pod)"},
};
/* clang-format on */

static void print_commands(void)
{
    printf("\nCommands:\n");
    for (enum command_id command = COMMAND_LIVE + 1; command < COMMAND_COUNT; command++) {
        const char *summary = COMMANDS[command]->summary;
        printf("  %-9s%.*s\n", COMMANDS[command]->name, (int)strcspn(summary, "\n"), summary);
    }
    printf("'ergtop help COMMAND' gives a command's options and examples.\n");
}

/* Fills the column of help, on a line that already has `used` characters. */
static void print_wrapped(const char *text, int used)
{
    for (const char *rest = text; *rest; used = 0) {
        size_t length = strnlen(rest, PAGE_WIDTH - HELP_COLUMN);
        while (length > 1 && rest[length] && rest[length] != ' ')
            length--;
        printf("%*s%.*s\n", HELP_COLUMN - used, "", (int)length, rest);
        rest = text_skip_blanks(rest + length);
    }
}

static void print_machines(void)
{
    static const char names[] =
#define MACHINE(name, ...) ", " name
#include "sim/machines.def"
#undef MACHINE
        ;
    print_wrapped(TEXT("(%s)", names + strlen(", ")), 0);
}

static const char *help_of(const struct option_row *row, enum command_id command)
{
    for (size_t i = 0; i < COUNT_OF(OWN_HELPS); i++) {
        if (text_equal(OWN_HELPS[i].name, row->name) && OWN_HELPS[i].commands >> command & 1)
            return OWN_HELPS[i].help;
    }
    return row->help;
}

static void print_option(const struct option_row *row, enum command_id command)
{
    struct short_text name = short_text("--%s", row->name);
    if (row->value)
        name = short_text(row->type == OPTION_OPTIONAL_TEXT ? "%s[=%s]" : "%s %s", name.text,
                          row->value);
    int width = printf("  %-4s%s", row->letter ? TEXT("-%c,", row->letter) : "", name.text);
    if (width >= HELP_COLUMN) {
        printf("\n");
        width = 0;
    }
    print_wrapped(help_of(row, command), width);
    if (text_equal(row->name, "demo"))
        print_machines();
}

void options_print_help(enum command_id command)
{
    printf("Usage: ergtop %s\n\n%s\n", COMMANDS[command]->usage, COMMANDS[command]->summary);
    if (command == COMMAND_LIVE)
        print_commands();
    printf("\nOptions:\n");
    for (const struct option_row *row = OPTION_ROWS; row->name; row++) {
        if (option_applies(row, command))
            print_option(row, command);
    }
    printf("\nExamples:\n%s", COMMANDS[command]->examples);
}
