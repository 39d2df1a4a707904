/* The command line. An option means the same in every command that takes it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analysis/tariff.h"
#include "base/calendar.h"
#include "base/files/overwrite.h"
#include "base/output.h"
#include "formats/write/sample_table.h"

enum command_id {
    COMMAND_LIVE,
    COMMAND_LIST,
    COMMAND_PIPE,
    COMMAND_RUN,
    COMMAND_COMPARE,
    COMMAND_REPLAY,
    COMMAND_REPORT,
    COMMAND_PLOT,
    COMMAND_EXPORT,
    COMMAND_SERVE,
    COMMAND_DOCTOR,
    COMMAND_AS,
    COMMAND_COUNT
};

struct percentage {
    bool is_given;
    double ratio;
};

/* A text is NULL, and a number 0, where its option was not given. */
struct options {
    struct arena arena;
    char **argv;             /* as main() got it */
    ARRAY(char *) arguments; /* the words after the command's name, and then NULL */
    double interval_s;
    double baseline_s;
    double energy_period_s;
    double keep_s;
    double idle_timeout_s;
    uint64_t count;
    uint64_t repeat;
    uint64_t max_groups;
    const char *names;
    const char *node_name;
    const char *devices;
    const char *sources;
    const char *record;
    const char *root;
    const char *demo;
    const char *capture;
    const char *json;
    const char *csv;
    const char *trace;
    const char *kokkos_files;
    const char *work;
    const char *html;
    const char *markdown;
    const char *warmup;
    const char *columns;
    const char *format;
    const char *table;
    const char *output;
    const char *charts;
    const char *listen;
    const char *by;
    const char *prometheus;
    const char *token_file;
    const char *hosts;
    const char *remote_ergtop;
    const char *match;
    struct tariff_texts rates;
    struct tariff tariff; /* from the rates and the environment, for a command that takes them */
    struct percentage fail_above;
    struct time_bound from;
    struct time_bound to;
    /* For a drop-in. It runs on the sampling thread, and gives false to stop. */
    bool (*on_sample)(void *context, const struct erg_snapshot *snapshot);
    void *on_sample_context;
    enum command_id command;
    int pid;
    bool all;
    bool force;
    bool demo_if_no_gpu;
    bool regions;
    bool kernels;
    bool tree;
    bool methods;
    bool command_lines;
    bool groups_by_process;
    bool names_as_qmassa;
    bool help;
    bool version;
};

enum arguments {
    ARGUMENTS_NONE,
    ARGUMENTS_FILES,
    ARGUMENTS_COMMAND /* the first ends the options */
};

struct command {
    const char *name; /* "" for the live view */
    const char *usage;
    const char *summary;
    const char *examples;
    enum arguments arguments;
    int (*run)(const struct options *options); /* gives the exit status */
};

extern const struct command *const COMMANDS[COMMAND_COUNT];
extern const struct command LIVE_COMMAND, LIST_COMMAND, PIPE_COMMAND, RUN_COMMAND, REPLAY_COMMAND,
    REPORT_COMMAND, PLOT_COMMAND, EXPORT_COMMAND, SERVE_COMMAND, DOCTOR_COMMAND, AS_COMMAND,
    COMPARE_COMMAND;

/* For the commands that read recordings, and for the view of many hosts. */
const char *file_command_name(const struct options *options);
int file_command_start(const struct options *options); /* drops any rights, and calls the next */

/* In ergtop-reader this calls one of those below. In the program it starts ergtop-reader. */
int file_command_run(const struct options *options);
int replay_run(const struct options *options);
int report_run(const struct options *options);
int plot_run(const struct options *options);
int export_run(const struct options *options);
int compare_files_run(const struct options *options);

/* Gives 0, or an exit status once it has said what is wrong. Release the arena either way. */
int options_parse(int argc, char **argv, struct options *options);

void options_print_help(enum command_id command);

struct overwrite_rules options_overwrite_rules(const struct options *options);

/* Refuses a path that must not be replaced, or cannot be written. Gives an exit status. */
int options_check_output(const struct options *options, const char *path, enum output_kind kind);

/* A table implies CSV. */
bool options_want_csv(const struct options *options);
enum sample_rows options_table_rows(const struct options *options);
