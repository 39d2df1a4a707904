#include "sources/nvidia/clients.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/parse.h"

enum {
    MOST_HOLDERS = 256
};

struct node_search {
    unsigned major;
    bool is_found;
};

static void note_node(void *context, const struct os_device_fd *descriptor)
{
    struct node_search *search = context;
    search->is_found |= descriptor->major == search->major;
}

/* Under WSL2 the only node is /dev/dxg. */
static unsigned major_of_nodes(struct os *os)
{
    return os_exists(os, "/dev/dxg") ? MISC_MAJOR : NVIDIA_MAJOR;
}

static bool has_node_open(struct os *os, int pid, unsigned major)
{
    struct node_search search = {.major = major};
    os->list_device_fds(os, pid, note_node, &search);
    return search.is_found;
}

/* In a container the driver may give the host's PIDs, and one of those may be in use here too. */
static bool is_proved(struct nv_clients *clients, unsigned pid)
{
    struct os *os = clients->owners.os;
    if (!os->foreign_pids || NV_FIND_PID(&clients->proved, pid))
        return true;
    /* We have the nodes open ourselves, and gVisor gives every process as PID 1. */
    bool is_us_by_chance = !os->simulated && !os->is_replay && (pid_t)pid == getpid() && pid == 1;
    bool has_node = !is_us_by_chance && has_node_open(os, (int)pid, major_of_nodes(os));
    if (has_node)
        ARRAY_APPEND(&clients->proved, &pid);
    return has_node;
}

/* Where the driver's list does not say who here is working, those who could be are listed. */
static void list_holders(const struct nv_clients *clients, const struct nv_process_list *list,
                         struct reading *reading)
{
    struct os *os = clients->owners.os;
    bool is_busy = values_number(&reading->values, METRIC_BUSY) > 0;
    if (!os->foreign_pids ||
        (list->items.count ? clients->proved.count == list->items.count : !is_busy))
        return;
    unsigned major = major_of_nodes(os), count = 0;
    for (struct os_walk entry = os_walk(os, "/proc"); os_walk_next(&entry);) {
        int pid = parse_numbered(entry.name, "", "");
        /* We have the nodes open ourselves. */
        if (pid > 0 && (os->simulated || pid != getpid()) && count < MOST_HOLDERS &&
            has_node_open(os, pid, major)) {
            values_add_word(&reading->values, METRIC_HOLDER_PIDS, NULL, entry.name);
            count++;
        }
    }
}

/* Where the PID has passed to a new process, the second try is with that one. */
static const struct owner *find_owner(struct owners *owners, int pid)
{
    const struct owner *owner = NULL;
    for (int tries = 2; tries && !owner && owners_meet(owners, pid); tries--)
        owner = owners_confirm(owners, pid);
    return owner;
}

static struct raw_client *add_client(struct nv_clients *clients,
                                     const struct nv_listed_process *process,
                                     struct reading *reading)
{
    static const char *const types[] = {"compute", "graphics", "mps"};
    struct raw_client *client = reading_add_client(reading, process->pid);
    if (!client)
        return NULL;
    int pid = (int)process->pid;
    bool is_ours = is_proved(clients, process->pid);
    const struct owner *owner = is_ours ? find_owner(&clients->owners, pid) : NULL;
    if (owner) {
        owner_describe(owner, reading, client);
        /* Sums over time must not pass to the next process with this PID. */
        client->key = client->owner;
    } else {
        values_set(&client->values, is_ours ? METRIC_PID : METRIC_HOST_PID, NULL, pid);
        client->excluded =
            clients->owners.only_pid && !(is_ours && pid == clients->owners.only_pid);
    }
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (process->contexts >> i & 1)
            values_add_word(&client->values, METRIC_CLIENT_TYPE, NULL, types[i]);
    }
    values_set(&client->values, METRIC_MEMORY_RESIDENT, nv_memory_pool(reading),
               process->memory_bytes);
    client->load_unknown = true;
    return client;
}

static struct nv_process_list begin(struct nv_clients *clients, struct nv_caller *caller,
                                    const struct read_request *request, struct reading *reading)
{
    struct nv_process_list list = nv_list_processes(caller, reading);
    clients->owners.os = request->os;
    clients->owners.only_pid = request->only_pid;
    clients->has_compute = false;
    ARRAY_EACH(const struct nv_listed_process, process, &list.items)
        clients->has_compute |= process->contexts != NV_GRAPHICS;
    reading->holder_count = list.items.count;
    ARRAY_KEEP(const unsigned, pid, &clients->proved, nv_is_listed(&list, *pid));
    return list;
}

void nv_clients_read_slice(struct nv_clients *clients, struct nv_caller *caller,
                           const struct read_request *request, struct reading *reading)
{
    struct nv_process_list list = begin(clients, caller, request, reading);
    ARRAY_EACH(const struct nv_listed_process, process, &list.items)
        add_client(clients, process, reading);
    owners_forget_others(&clients->owners);
}

static void add_up_shared_memory(const struct nv_process_list *list, struct reading *reading)
{
    double used_bytes = 0;
    ARRAY_EACH(const struct nv_listed_process, process, &list->items)
        used_bytes += process->memory_bytes;
    if (list->is_whole && values_flag(&reading->values, METRIC_MEMORY_IS_SHARED))
        values_set(&reading->values, METRIC_MEMORY_USED, "system", used_bytes);
}

static void add_listed_clients(struct nv_clients *clients, struct nv_caller *caller,
                               const struct nv_process_list *list, struct reading *reading)
{
    int64_t now_us = nv_wall_us(caller);
    double attributed = 0;
    ARRAY_EACH(const struct nv_listed_process, process, &list->items) {
        struct raw_client *client = add_client(clients, process, reading);
        if (!client)
            return;
        /* The work of an MPS client runs in the context of the server. */
        client->load_unknown =
            process->contexts & NV_MPS ||
            !nv_load_describe(&clients->load, list, process->pid, &client->values);
        nv_accounts_describe(&clients->accounts, process->pid, now_us, nv_memory_pool(reading),
                             &client->values);
        attributed += fmax(values_get(&client->values, METRIC_ENGINE_BUSY, "sm"), 0);
    }
    /* The two figures cover different windows, so their difference can be negative. */
    double busy = values_get(&reading->values, METRIC_BUSY, NULL);
    double strangers = nv_load_of_strangers(&clients->load, list);
    if (!isnan(busy))
        values_set(&reading->values, METRIC_UNATTRIBUTED_BUSY, NULL,
                   fmax(busy - attributed, strangers));
    if (strangers > 0)
        values_set(&reading->values, METRIC_STRANGER_BUSY, NULL, strangers);
}

static bool is_sliced(struct nv_caller *caller)
{
    unsigned modes[2] = {0};
    return NV_ASK_PAIR(caller, nvmlDeviceGetMigMode, modes) && modes[0];
}

/* The work of MPS clients runs in the context of their server, which a container leaves unnamed. */
static void find_mps_server(struct reading *reading)
{
    struct raw_client *plain = NULL;
    size_t plain_count = 0, served_count = 0;
    ARRAY_EACH(struct raw_client, client, &reading->clients) {
        const char *name = values_text(&client->values, METRIC_NAME);
        bool is_served = values_lists(&client->values, METRIC_CLIENT_TYPE, "mps");
        client->serves_others = name && text_after(name, "nvidia-cuda-mps");
        served_count += is_served;
        if (!is_served && values_lists(&client->values, METRIC_CLIENT_TYPE, "compute")) {
            plain = client;
            plain_count++;
        }
    }
    if (served_count && plain_count == 1)
        plain->serves_others = true;
}

void nv_clients_read(struct nv_clients *clients, struct nv_caller *caller,
                     const struct read_request *request, struct reading *reading)
{
    if (!clients->load.works && is_sliced(caller)) {
        static const struct missing_reading missing = {
            .title = "load per process, and accounting",
            .cause = "the driver has neither under MIG; the processes "
                     "are listed under their slices"};
        reading_put(reading, METRIC_CLIENT_LOAD_WORKS, NULL, false);
        reading_put_missing(reading, &missing);
        clients->has_compute = true;
        return;
    }
    struct nv_process_list list = begin(clients, caller, request, reading);
    nv_load_close_window(&clients->load, caller, &list, reading);
    nv_accounts_read(&clients->accounts, caller, &list, reading);
    /* Who started a process that has ended cannot be found out any more. */
    ARRAY_EACH(struct raw_client, ended, &reading->clients)
        ended->excluded =
            request->only_pid && values_get(&ended->values, METRIC_PID, NULL) != request->only_pid;
    add_listed_clients(clients, caller, &list, reading);
    add_up_shared_memory(&list, reading);
    find_mps_server(reading);
    if (request->wants_holders)
        list_holders(clients, &list, reading);
    owners_forget_others(&clients->owners);
}

void nv_clients_stop(struct nv_clients *clients)
{
    nv_load_release(&clients->load);
    nv_accounts_release(&clients->accounts);
    free(clients->proved.items);
    *clients = (struct nv_clients){.owners = clients->owners};
}
