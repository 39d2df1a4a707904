#include "cli/bill/command.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "cli/bill/counters.h"
#include "cli/bill/recordings.h"
#include "cli/bill/write.h"

static int check_options(const struct options *options)
{
    if (options->tree || options->methods)
        return REFUSE_WITH("option '--%s' does not apply to a bill",
                           options->tree ? "tree" : "methods");
    if (!options->prometheus)
        return EXIT_SUCCESS;
    if (options->by && !text_lists(BILL_KINDS, '|', options->by))
        return REFUSE_WITH("option '--by' needs " BILL_KINDS ", not '%s'", options->by);
    if (options->arguments.count)
        return REFUSE_WITH("a bill is made from Prometheus or from recordings, and not from both");
    if (options->devices || options->interval_s > 0)
        return REFUSE_WITH("option '--%s' applies only to recordings",
                           options->devices ? "device" : "interval");
    if (!options->from.is_given)
        return REFUSE_WITH("option '--prometheus' needs '--from': a date such as 2026-03-01, or a "
                           "time before now such as 1d");
    return EXIT_SUCCESS;
}

static int write_outputs(const struct bill *bill, const struct tariff *tariff,
                         struct bill_outputs outputs)
{
    if (bill->arena.failed)
        return FAIL_WITH("%s", strerror(ENOMEM));
    if (!bill->node_count)
        return FAIL_WITH("there is no data for that time");
    if (outputs.text)
        bill_write_text(outputs.text, bill, tariff);
    if (outputs.page)
        bill_write_page(outputs.page, bill, tariff);
    if (outputs.json)
        bill_write_json(outputs.json, bill, tariff);
    if (outputs.csv)
        bill_write_csv(outputs.csv, bill, tariff);
    if (outputs.csv && !outputs.text)
        bill_print_warnings(bill);
    return EXIT_SUCCESS;
}

int bill_make(const struct options *options, struct bill_outputs outputs)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct bill bill = {.by = text_place(options->by, BILL_BY_NAMES, BY_COUNT, BY_USER)};
    int status = check_options(options);
    if (!status)
        status = (options->prometheus ? bill_add_counters : bill_add_recordings)(&bill, options);
    if (!status) {
        bill_finish(&bill);
        status = write_outputs(&bill, &options->tariff, outputs);
    }
    bill_release(&bill);
    return status;
}
