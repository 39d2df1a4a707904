#include "cli/prometheus/client.h"

#include <string.h>

#include "base/os/self.h"

#ifdef ERGTOP_LIBCURL
static const bool HAS_MODULE = true;
#else
static const bool HAS_MODULE = false;
#endif

static const struct prometheus_module *module;

struct prometheus *prometheus_open(const char *url, const char *token_file, struct buffer *error)
{
    if (!HAS_MODULE) {
        buffer_add(error, "'--prometheus' was left out of this build; install libcurl4-openssl-dev "
                          "and libyajl-dev (or libcurl-devel and yajl-devel), and build again");
        return NULL;
    }
    if (!module)
        module = self_load_module(PROMETHEUS_MODULE_FILE, PROMETHEUS_MODULE_SYMBOL, error);
    return module ? module->open(url, token_file, error) : NULL;
}

enum prometheus_outcome prometheus_ask(struct prometheus *client,
                                       const struct prometheus_query *query, struct buffer *error)
{
    return module->ask(client, query, error);
}

const char *prometheus_name(const struct prometheus *client)
{
    return module->name(client);
}

void prometheus_close(struct prometheus *client)
{
    if (client)
        module->close(client);
}

const char *prometheus_label(const struct label *labels, const char *name)
{
    while (labels->name && !text_equal(labels->name, name))
        labels++;
    return labels->text;
}

const char *prometheus_bare_match(const char *match, struct arena *arena)
{
    size_t length = match ? strlen(match) : 0;
    if (length < 2 || *match != '{' || match[length - 1] != '}')
        return match;
    return arena_format(arena, "%.*s", (int)length - 2, match + 1);
}
