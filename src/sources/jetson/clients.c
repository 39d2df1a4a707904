#include "sources/jetson/clients.h"

#include <math.h>
#include <string.h>

#include "base/os/files.h"
#include "base/parse.h"

#define TABLE "/sys/kernel/debug/nvmap/iovmm/clients"

struct listing {
    struct owners *owners;
    struct reading *reading;
};

/* A process has a row for each time that it opened nvmap. */
static void add_process(struct listing *listing, int pid, double bytes)
{
    struct reading *reading = listing->reading;
    uint64_t key = (uint64_t)pid;
    struct raw_client *client = ARRAY_FIND(&reading->clients, &key, order_u64s);
    if (!client) {
        const struct owner *owner =
            owners_meet(listing->owners, pid) ? owners_confirm(listing->owners, pid) : NULL;
        if (!owner || !(client = reading_add_client(reading, key)))
            return;
        owner_describe(owner, reading, client);
    }
    if (!isnan(bytes))
        values_add(&client->values, METRIC_MEMORY_RESIDENT, "system", bytes);
}

/* "user   Web Content   5432   5800K", and at last "total   5800K". A name may hold spaces. */
static bool take_row(void *context, const char *line)
{
    struct listing *listing = context;
    struct short_text row = short_text("%s", line);
    char *size = strrchr(row.text, ' ');
    int kibibytes = size ? parse_numbered(size + 1, "", "K") : -1;
    if (kibibytes < 0)
        return true;
    *size = '\0';
    text_trim_end(row.text);
    const char *last_word = strrchr(row.text, ' ');
    int pid = last_word ? parse_numbered(last_word + 1, "", "") : -1;
    if (text_equal(row.text, "total"))
        reading_put(listing->reading, METRIC_MEMORY_USED, "system", kibibytes * 1024.0);
    else if (pid > 0 && !listing->owners->os->foreign_pids)
        add_process(listing, pid, kibibytes * 1024.0);
    return true;
}

static void list_holders(struct jetson_clients *clients, struct listing *listing)
{
    struct holders *holders = &clients->holders;
    char node[OS_NAME_MAX];
    if (!holders->misc_minor &&
        os_read_line(holders->os, "/sys/class/misc/nvmap/dev", node, sizeof node) == 0)
        holders->misc_minor = parse_numbered(node, "10:", "");
    if (holders->misc_minor <= 0)
        return;
    int64_t now_ns = listing->reading->time_ns;
    holders_refresh(holders, clients->searched_ns ? now_ns - clients->searched_ns : 0);
    clients->searched_ns = now_ns;
    ARRAY_EACH(const struct tracked_process, process, &holders->processes) {
        if (process->gpu_fds.count)
            add_process(listing, process->pid, NAN);
    }
}

bool jetson_clients_are_all_listed(struct os *os)
{
    char first;
    return !os->foreign_pids && os->read(os, TABLE, 0, &first, 1) >= 0;
}

void jetson_clients_read(struct jetson_clients *clients, const struct read_request *request,
                         struct reading *reading)
{
    struct os *os = clients->owners.os = clients->holders.os = request->os;
    struct listing listing = {&clients->owners, reading};
    clients->owners.only_pid = request->only_pid;
    int error = os_each_line(os, TABLE, take_row, &listing);
    if (error < 0)
        reading_put_failure(reading, METRIC_MEMORY_USED, NULL, TABLE, error,
                            "run ergtop with sudo, which also shows other users' processes");
    if (error < 0 || os->foreign_pids)
        list_holders(clients, &listing);
    owners_forget_others(&clients->owners);
    reading->holder_count = reading->clients.count;
    reading_put_missing(reading, &(struct missing_reading){.title = "load per process",
                                                           .cause = "nvgpu does not count it"});
}

void jetson_clients_release(struct jetson_clients *clients)
{
    owners_release(&clients->owners);
    holders_release(&clients->holders);
}
