#include "cli/tui/state/fleet.h"

#include <errno.h>
#include <string.h>

#include "sources/pools.h"

/* A history of eight GPUs takes about 300 KiB. */
enum {
    MOST_HISTORIES = 128
};

struct host *fleet_host(struct fleet *fleet, const char *name)
{
    struct host *host = index_get(&fleet->by_name, &fleet->arena, name, sizeof *host);
    if (!host || host->name)
        return host;
    const char *copy = arena_copy(&fleet->arena, name);
    if (!copy || !ARENA_APPEND(&fleet->arena, &fleet->hosts, &host))
        return NULL;
    host->name = copy;
    if (fleet->keeps_histories && fleet->hosts.count <= MOST_HISTORIES)
        host->history = arena_alloc(&fleet->arena, sizeof *host->history);
    fleet->has_news = true;
    return host;
}

void fleet_copy_device(struct erg_snapshot *to, const struct erg_device *device)
{
    struct erg_device *copy = snapshot_add_device(to);
    if (!copy)
        return;
    values_merge(&copy->values, &device->values);
    copy->id = values_text(&copy->values, METRIC_ID);
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        struct erg_client *added = device_add_client(copy);
        if (added)
            values_merge(&added->values, &client->values);
    }
}

void fleet_finish_sample(struct erg_snapshot *snapshot)
{
    snapshot_parse_values(snapshot);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        pools_choose_main(device);
}

/* The view owns what it shows, and may keep that through a pause. */
static void show_copy(struct view *view, const struct erg_snapshot *sample)
{
    struct erg_snapshot *copy = sample ? snapshot_new() : NULL;
    if (!copy)
        return;
    values_merge(&copy->values, &sample->values);
    ARRAY_EACH(const struct erg_device, device, &sample->devices)
        fleet_copy_device(copy, device);
    fleet_finish_sample(copy);
    if (copy->arena.failed)
        snapshot_free(copy);
    else
        view_take(view, copy);
}

void fleet_take(struct view *view, struct host *host, struct erg_snapshot *snapshot)
{
    snapshot_free(host->sample);
    host->sample = snapshot;
    host->gpus = whole_gpus_of(snapshot);
    if (snapshot->arena.failed)
        fleet_set_state(view->fleet, host, HOST_DOWN, strerror(ENOMEM));
    else
        fleet_set_state(view->fleet, host, HOST_UP, "");
    if (host == view->fleet->open)
        show_copy(view, snapshot);
    else if (host->history)
        history_add(host->history, snapshot, 0);
    view->fleet->has_news |= !view->fleet->open || host == view->fleet->open;
}

void fleet_forget_sample(struct view *view, struct host *host)
{
    snapshot_free(host->sample);
    host->sample = NULL;
    host->gpus = (whole_gpus){0};
    if (host == view->fleet->open)
        view_forget_machine(view);
    view->fleet->has_news = true;
}

uint64_t fleet_identify(const struct erg_snapshot *sample, const char *own_name, const char *boot)
{
    uint64_t uuids_hash = 0, ids_hash = 0;
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        const char *uuid = values_text(&device->values, METRIC_UUID);
        uuids_hash += uuid ? text_hash(uuid) : 0;
        ids_hash += device->id && device_is_accelerator(device) ? text_hash(device->id) : 0;
    }
    if (sample->is_simulated || !own_name || (!uuids_hash && !boot))
        return 0;
    return text_hash(own_name) * 31 + (uuids_hash ? uuids_hash : text_hash(boot) + ids_hash);
}

void fleet_set_state(struct fleet *fleet, struct host *host, enum host_state state,
                     const char *remark)
{
    if (host->state == state && !strncmp(host->remark, remark, sizeof host->remark - 1))
        return;
    host->state = state;
    text_copy(host->remark, sizeof host->remark, remark);
    fleet->has_news = true;
}

bool fleet_publish(struct view *view)
{
    if (!view->fleet->has_news || (view->is_paused && !view->playback.is_replay))
        return false;
    view->fleet->has_news = false;
    if (!view->fleet->open)
        host_rows_build(view);
    return true;
}

static void swap_history(struct view *view, const struct host *host)
{
    if (!host->history) {
        history_clear(&view->history);
        return;
    }
    struct history kept = *host->history;
    *host->history = view->history;
    view->history = kept;
}

void fleet_open_host(struct view *view, struct host *host)
{
    view->fleet->open = host;
    view->is_paused &= view->playback.is_replay;
    memcpy(view->fleet->filter, view->filter, sizeof view->filter);
    *view->filter = '\0';
    swap_history(view, host);
    show_copy(view, host->sample);
}

void fleet_close_host(struct view *view)
{
    swap_history(view, view->fleet->open);
    view->fleet->open = NULL;
    memcpy(view->filter, view->fleet->filter, sizeof view->filter);
    view_forget_machine(view);
    view->fleet->has_news = true;
}

void fleet_release(struct fleet *fleet)
{
    ARRAY_EACH(struct host *const, host, &fleet->hosts) {
        snapshot_free((*host)->sample);
        if ((*host)->history)
            history_clear((*host)->history);
    }
    arena_release(&fleet->rows.arena);
    index_release(&fleet->by_name);
    arena_release(&fleet->arena);
}

const char *host_state_name(const struct host *host)
{
    static const char *const names[] = {[HOST_WAITING] = "wait",
                                        [HOST_UP] = "ok",
                                        [HOST_SLOW] = "slow",
                                        [HOST_DOWN] = "down",
                                        [HOST_ENDED] = "ended"};
    return host->state == HOST_UP && host->is_older ? "older" : names[host->state];
}
