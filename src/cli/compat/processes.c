#include "cli/compat/processes.h"

client_groups compat_list_processes(const struct erg_device *device, struct arena *arena,
                                    bool merges)
{
    group_members clients = {0};
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        if (values_has(&client->values, METRIC_PID))
            group_members_add(&clients, arena, (struct group_member){.values = &client->values});
    }
    client_groups processes = group_clients(&clients, merges ? GROUP_PROCESS : GROUP_NONE, arena);
    /* Engines and pools are the values with names, and add up. The rest is the first client's. */
    ARRAY_EACH(struct client_group, process, &processes) {
        values_merge(&process->sums, process->members.items[0].values);
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            if (metric_info(metric)->per_name)
                client_group_add_up(process, metric);
        }
    }
    return processes;
}
