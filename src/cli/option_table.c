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
     "between samples: 250ms, 2s, 1m; a bare number is ms (1s)"},
    {"count", 'n', OPTION_COUNT, "N", MEMBER(count), LIVE | PIPE,
     "stop after N samples"},
    {"device", 'd', OPTION_LIST, "LIST", MEMBER(devices), READERS | FILES,
     "only these, with commas: 0, card0, an address or a UUID"},
    {"pid", 'p', OPTION_PID, "PID", MEMBER(pid), LIVE | PIPE | RUN,
     "only this process and its descendants, until they end"},
    {"all", 'a', OPTION_FLAG, NULL, MEMBER(all), (READERS & ~(RUN | COMPARE)) | REPLAY,
     "also idle clients and bare display adapters"},
    {"format", 'f', OPTION_ONE_OF, "jsonl|csv|trace", MEMBER(format), PIPE | EXPORT,
     "the format (jsonl); a trace only from 'export'"},
    {"table", 0, OPTION_ONE_OF, "samples|devices|clients|regions", MEMBER(table), PIPE | EXPORT,
     "what a row of the CSV is (samples)"},
    {"from", 0, OPTION_TIME, "TIME", MEMBER(from), FILES,
     "only from 90s, 1d, 2026-03-01 or 2026-03-01T12:00:00Z on"},
    {"to", 0, OPTION_TIME, "TIME", MEMBER(to), FILES,
     "only up to such a time"},
    {"columns", 0, OPTION_TEXT, "LIST", MEMBER(columns), FILES,
     "of a log of nvidia-smi that has no header, with commas"},
    {"output", 'o', OPTION_TEXT, "PREFIX", MEMBER(output), PLOT,
     "write PREFIX-DEVICE-CHART.svg"},
    {"charts", 0, OPTION_LIST, "LIST", MEMBER(charts), PLOT,
     "only these: power, energy, engines, memory, frequency,\n"
     "                        temperatures, fans, regions"},
    {"html", 0, OPTION_TEXT, "FILE", MEMBER(html), REPORT,
     "also write a page with charts"},
    {"record", 0, OPTION_TEXT, "FILE", MEMBER(record), LIVE | PIPE | RUN,
     "also write a recording; %h, %j, %s, %r and %p are\n"
     "                        host, job, step, rank and PID"},
    {"force", 0, OPTION_FLAG, NULL, MEMBER(force), WRITERS,
     "let an output replace any file but an input"},
    {"json", 0, OPTION_TEXT, "FILE", MEMBER(json), RUN | COMPARE | REPORT,
     "also write the result as JSON; - is standard output"},
    {"regions", 0, OPTION_FLAG, NULL, MEMBER(regions), RUN | COMPARE,
     "also take Kokkos's kernels and NVTX's ranges"},
    {"kernels", 0, OPTION_FLAG, NULL, MEMBER(kernels), RUN | COMPARE,
     "give each CUDA kernel's energy, under its NVTX ranges"},
    {"tree", 0, OPTION_FLAG, NULL, MEMBER(tree), RUN | REPORT,
     "show the regions as a tree"},
    {"csv", 0, OPTION_TEXT, "FILE", MEMBER(csv), RUN | REPORT,
     "also write the regions or bill as CSV; - is stdout"},
    {"trace", 0, OPTION_TEXT, "FILE", MEMBER(trace), RUN,
     "also write each call, and the power, for Perfetto"},
    {"kokkos-files", 0, OPTION_TEXT, "DIR", MEMBER(kokkos_files), RUN,
     "also write the files of the Kokkos energy tools"},
    {"work", 0, OPTION_LIST, "UNIT=N", MEMBER(work), RUN,
     "also give the energy per unit, as of tokens=4096"},
    {"repeat", 0, OPTION_COUNT, "N", MEMBER(repeat), RUN | COMPARE,
     "run it N times, and give the mean and the spread;\n"
     "                        compare: each command N times (10)"},
    {"warmup", 0, OPTION_TEXT, "N", MEMBER(warmup), COMPARE,
     "first run each N times without counting that (1)"},
    {"fail-above", 0, OPTION_PERCENTAGE, "PERCENT", MEMBER(fail_above), COMPARE,
     "exit with 3 if energy surely grew by more, such as 5%"},
    {"markdown", 0, OPTION_TEXT, "FILE", MEMBER(markdown), COMPARE,
     "also write it for a pull request; - is standard output"},
    {"baseline", 0, OPTION_DURATION, "TIME", MEMBER(baseline_s), RUN,
     "first measure idle power for this long"},
    {"energy-period", 0, OPTION_DURATION, "TIME", MEMBER(energy_period_s), RUN | COMPARE,
     "between reads of energy (20ms)"},
    {"host", 0, OPTION_VALUES, "HOSTS", MEMBER(hosts), LIVE,
     "watch these through ssh: a,b or gpu[01-32], or a file"},
    {"remote-ergtop", 0, OPTION_TEXT, "COMMAND", MEMBER(remote_ergtop), LIVE,
     "what starts ergtop on those hosts (ergtop)"},
    {"prometheus", 0, OPTION_TEXT, "URL", MEMBER(prometheus), LIVE | REPORT,
     "ask the Prometheus that scrapes 'ergtop serve'"},
    {"token-file", 0, OPTION_TEXT, "FILE", MEMBER(token_file), LIVE | REPORT,
     "its bearer token ($ERGTOP_PROMETHEUS_TOKEN)"},
    {"match", 0, OPTION_TEXT, "LABELS", MEMBER(match), LIVE | REPORT,
     "only its series that match, such as cluster=\"a\""},
    {"price", 0, OPTION_TEXT, "AMOUNT", MEMBER(rates.price), PRICED,
     "add the cost, at this price of a kWh: 0.30, 0.30EUR"},
    {"carbon", 0, OPTION_TEXT, "GRAMS", MEMBER(rates.carbon), PRICED,
     "add the CO2e, at this many grams for a kWh"},
    {"pue", 0, OPTION_TEXT, "FACTOR", MEMBER(rates.pue), PRICED,
     "the facility's energy over its machines', such as 1.2"},
    {"methods", 0, OPTION_FLAG, NULL, MEMBER(methods), REPORT,
     "print a paragraph for a paper, in place of the tables"},
    {"listen", 0, OPTION_TEXT, "HOST:PORT", MEMBER(listen), SERVE,
     "where to answer (127.0.0.1:9835); :PORT is everywhere"},
    {"by", 0, OPTION_LIST, "WHAT", MEMBER(by), RUN | COMPARE | REPORT | SERVE,
     "sum regions by kernel, operator, module or annotation;\n"
     "                        bill by user, job, pod, namespace, container or node;\n"
     "                        serve: by user, job, pod, container, process or none\n"
     "                        (user,job,pod)"},
    {"names", 0, OPTION_ONE_OF, "ergtop|dcgm", MEMBER(names), SERVE,
     "dcgm adds the default series of dcgm-exporter"},
    {"node-name", 0, OPTION_TEXT, "NAME", MEMBER(node_name), SERVE,
     "the host's name, where a container has its own"},
    {"max-groups", 0, OPTION_COUNT, "N", MEMBER(max_groups), SERVE,
     "name N of each, and sum the rest as \"other\" (256)"},
    {"keep", 0, OPTION_DURATION, "TIME", MEMBER(keep_s), SERVE,
     "how long one that has ended stays (5m)"},
    {"command-lines", 0, OPTION_FLAG, NULL, MEMBER(command_lines), ALL & ~(LIST | DOCTOR | PLOT),
     "give command lines whole; they can hold secrets"},
    {"idle-timeout", 0, OPTION_DURATION, "TIME", MEMBER(idle_timeout_s), SERVE,
     "close a connection this long after its request (30s)"},
    {"capture", 0, OPTION_TEXT, "DIR", MEMBER(capture), DOCTOR,
     "save what was read, for --root or for a bug report"},
    {"source", 0, OPTION_LIST, "LIST", MEMBER(sources), READERS,
     "only these sources, such as drm or default,variorum"},
    {"root", 0, OPTION_TEXT, "DIR", MEMBER(root), READERS | AS,
     "read sys/, proc/ and dev/ under DIR, or replay a capture"},
    {"demo", 0, OPTION_OPTIONAL_TEXT, "MACHINE", MEMBER(demo), READERS | AS,
     "watch a simulated machine"},
    {"demo-if-no-gpu", 0, OPTION_FLAG, NULL, MEMBER(demo_if_no_gpu), LIVE,
     "with no GPU, say so and start --demo"},
    {"help", 'h', OPTION_FLAG, NULL, MEMBER(help), ALL,
     "show this help"},
    {"version", 'V', OPTION_FLAG, NULL, MEMBER(version), ALL,
     "show the version"},
    {0},
};
/* clang-format on */

static void print_commands(void)
{
    printf("\nCommands:\n");
    for (enum command_id command = COMMAND_LIVE + 1; command < COMMAND_COUNT; command++)
        printf("  %-8s%s\n", COMMANDS[command]->name, COMMANDS[command]->summary);
    printf("'ergtop help COMMAND' gives a command's options and examples.\n");
}

static void print_machines(void)
{
    static const char names[] =
#define MACHINE(name, ...) ", " name
#include "sim/machines.def"
#undef MACHINE
        ;
    struct short_text list = short_text("(%s)", names + strlen(", "));
    for (const char *rest = list.text; *rest;) {
        size_t length = strnlen(rest, PAGE_WIDTH - HELP_COLUMN);
        while (length > 1 && rest[length] && rest[length] != ' ')
            length--;
        printf("%*s%.*s\n", HELP_COLUMN, "", (int)length, rest);
        rest = text_skip_blanks(rest + length);
    }
}

static void print_option(const struct option_row *row)
{
    struct short_text name = short_text("--%s", row->name);
    if (row->value)
        name = short_text(row->type == OPTION_OPTIONAL_TEXT ? "%s[=%s]" : "%s %s", name.text,
                          row->value);
    int width = printf("  %-4s%s", row->letter ? TEXT("-%c,", row->letter) : "", name.text);
    printf("%s%*s%s\n", width < HELP_COLUMN ? "" : "\n",
           width < HELP_COLUMN ? HELP_COLUMN - width : HELP_COLUMN, "", row->help);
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
            print_option(row);
    }
    printf("\nExamples:\n%s", COMMANDS[command]->examples);
}
