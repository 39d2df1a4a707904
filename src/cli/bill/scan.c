#include "cli/bill/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "base/output.h"

/* Half of Prometheus's own limit. */
static const double QUERY_LIMIT_S = 60;
static const int64_t SHORTEST_PIECE_NS = 3600 * NS_PER_S;

static enum prometheus_outcome ask(struct scanner *scanner, const char *text,
                                   const struct scan *scan, bool may_be_halved)
{
    struct buffer error = {0};
    struct prometheus_query query = {
        text, scan->time.to_ns / NS_PER_MS, QUERY_LIMIT_S, NULL, scan->take, scan->context};
    enum prometheus_outcome outcome = prometheus_ask(scanner->client, &query, &error);
    scanner->has_failed =
        outcome == PROMETHEUS_FAILED || (outcome == PROMETHEUS_TOO_LARGE && !may_be_halved);
    if (scanner->has_failed)
        print_error("%s", error.length ? error.bytes : strerror(ENOMEM));
    buffer_release(&error);
    return outcome;
}

void scanner_ask(struct scanner *scanner, const char *text, struct scan scan)
{
    if (!scanner->has_failed)
        ask(scanner, text, &scan, false);
}

static void write_query(struct buffer *out, const struct scanner *scanner, const struct scan *scan)
{
    const char *extreme = scan->wants_lowest ? "min" : "max";
    int64_t length_ms = scan->time.to_ns / NS_PER_MS - scan->time.from_ns / NS_PER_MS;
    buffer_format(out, "%s by (%s) (", extreme, scan->labels);
    if (length_ms)
        buffer_format(out, "%s_over_time(", extreme);
    buffer_format(out, "%s{%s%s%s}", scan->metric, scan->matchers ? scan->matchers : "",
                  scan->matchers ? "," : "", scanner->match ? scanner->match : "");
    if (length_ms)
        buffer_format(out, "[%" PRId64 "ms])", length_ms);
    buffer_add(out, ")");
}

void scanner_scan(struct scanner *scanner, struct scan scan)
{
    int64_t end_ns = scan.time.to_ns;
    for (bool is_done = false; !is_done && !scanner->has_failed;) {
        scan.time.to_ns =
            scanner->piece_ns ? min_ns(scan.time.from_ns + scanner->piece_ns, end_ns) : end_ns;
        int64_t length_ns = scan.time.to_ns - scan.time.from_ns;
        struct buffer query = {0};
        write_query(&query, scanner, &scan);
        if (ask(scanner, query.failed ? "" : query.bytes, &scan, length_ns > SHORTEST_PIECE_NS)) {
            scanner->piece_ns = length_ns / 2 + 1;
        } else {
            scan.time.from_ns = scan.time.to_ns;
            is_done = scan.time.to_ns == end_ns;
        }
        buffer_release(&query);
    }
}
