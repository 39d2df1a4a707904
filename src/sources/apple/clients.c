#include "sources/apple/clients.h"

#include <limits.h>

#include "base/parse.h"
#include "sources/apple/registry.h"

struct walk {
    struct apple_gpu *gpu;
    struct reading *reading;
};

struct billed_time apple_client_time(const struct apple_library *library, io_handle client)
{
    cf_ref queues = registry_new_property(library, client, "AppUsage");
    long count = cf_count(library, queues);
    struct billed_time time = {.is_read = count >= 0};
    for (long i = 0; i < count && time.is_read; i++) {
        cf_ref queue = library->CFArrayGetValueAtIndex(queues, i);
        int64_t busy_ns = 0;
        time.is_read =
            cf_number(library, cf_member(library, queue, "accumulatedGPUTime"), &busy_ns);
        time.busy_ns += (uint64_t)busy_ns;
        time.queue_count++;
    }
    cf_release(library, queues);
    return time;
}

/* Of "pid 410, WindowServer". Gives 0 for another form. */
static int parse_creator(const char *creator, const char **name)
{
    const char *cursor = text_after(creator, "pid ");
    uint64_t pid;
    if (!cursor || !scan_u64(&cursor, &pid) || pid > INT_MAX)
        return 0;
    *name = text_after(cursor, ", ");
    return (int)pid;
}

static void describe_process(const struct walk *walk, io_handle entry, struct raw_client *client)
{
    struct owners *owners = &walk->gpu->owners;
    struct os_name creator = registry_text(walk->gpu->library, entry, "IOUserClientCreator");
    const char *name = NULL;
    int pid = parse_creator(creator.text, &name);
    const struct owner *owner =
        pid && owners_meet(owners, pid) ? owners_confirm(owners, pid) : NULL;
    if (owner) {
        owner_describe(owner, walk->reading, client);
        return;
    }
    client->excluded = owners->only_pid && owners->only_pid != pid;
    values_set(&client->values, METRIC_PID, NULL, pid ? (double)pid : NAN);
    values_set_text(&client->values, METRIC_NAME, name);
}

static bool is_listed(const struct reading *reading, uint64_t id)
{
    ARRAY_EACH(const struct raw_client, client, &reading->clients) {
        if (client->key == id)
            return true;
    }
    return false;
}

static bool read_client(void *context, io_handle entry)
{
    const struct walk *walk = context;
    const struct apple_library *library = walk->gpu->library;
    uint64_t id;
    if (library->IORegistryEntryGetRegistryEntryID(entry, &id) != 0 || is_listed(walk->reading, id))
        return true;
    struct raw_client *client = reading_add_client(walk->reading, id);
    if (!client)
        return false;
    struct billed_time time = apple_client_time(library, entry);
    int64_t now_ns = library->os->reading_ns(library->os);
    struct raw_counter busy = {.metric = METRIC_ENGINE_BUSY,
                               .label = GPU_LABEL,
                               .count = time.busy_ns,
                               .clock = (uint64_t)now_ns,
                               .time_ns = now_ns,
                               .scale = 1,
                               .term_count = time.queue_count};
    if (time.is_read)
        reading_put_counter(walk->reading, &client->counters, &busy);
    client->load_unknown = !time.is_read;
    values_set_if_plausible(&client->values, METRIC_CLIENT_ID, NULL, (double)id);
    describe_process(walk, entry, client);
    return true;
}

void apple_clients_read(struct apple_gpu *gpu, struct reading *reading)
{
    struct walk walk = {gpu, reading};
    if (!registry_each_child(gpu->library, gpu->accelerator, GPU_CLIENT_CLASS, read_client, &walk))
        reading_put_missing(
            reading, &(struct missing_reading){.title = "processes",
                                               .cause = ACCELERATOR_CLASS " lists no clients"});
    owners_forget_others(&gpu->owners);
}
