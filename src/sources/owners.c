#include "sources/owners.h"

#include <stdlib.h>
#include <string.h>

/* An exec is noticed at once; a change of title, user or cgroup, within this time. */
static const int64_t DESCRIPTION_LIFE_NS = 10 * NS_PER_S;

static void name_user(struct owner *owner, struct os *os)
{
    unsigned uid;
    bool has_uid = process_read_uid(os, owner->pid, &uid) == 0;
    if (has_uid && (!owner->has_uid || uid != owner->uid)) {
        owner->uid = uid;
        if (os->user_name(os, uid, owner->user) != 0)
            text_format(owner->user, sizeof owner->user, "%u", uid);
    }
    owner->has_uid = has_uid;
}

/* A name's own comma would begin another ancestor. */
static void list_ancestors(struct owner *owner, struct os *os, int pid)
{
    char *list = owner->ancestors;
    struct process_status status;
    for (size_t used = 0; pid > 0 && process_read_status(os, pid, &status) == 0;
         used = strlen(list)) {
        for (char *comma = status.name; (comma = strchr(comma, ','));)
            *comma = ' ';
        if (!text_format(list + used, sizeof owner->ancestors - used, "%s%d %s", used ? "," : "",
                         pid, status.name)) {
            list[used] = '\0';
            return;
        }
        pid = status.parent_pid;
    }
}

static void name_parent(struct owner *owner, struct os *os)
{
    if (owner->named_parent_pid == owner->status.parent_pid)
        return;
    struct process_status parent;
    bool is_known = process_read_status(os, owner->status.parent_pid, &parent) == 0;
    text_copy(owner->parent_name, sizeof owner->parent_name, is_known ? parent.name : "");
    owner->named_parent_pid = owner->status.parent_pid;
    *owner->ancestors = '\0';
    list_ancestors(owner, os, is_known ? parent.parent_pid : 0);
}

static void read_description(struct owner *owner, struct os *os)
{
    char command_line[COMMAND_LINE_MAX];
    free(owner->command_line);
    owner->command_line =
        process_read_command_line(os, owner->pid, command_line) == 0 ? strdup(command_line) : NULL;
    name_user(owner, os);
    name_parent(owner, os);
    membership_refresh(&owner->membership, os, owner->pid);
    owner->described = true;
    owner->described_ns = os->now_ns(os);
}

struct owner *owners_meet(struct owners *owners, int pid)
{
    struct owner *owner = ARRAY_SEARCH(&owners->list, &pid, order_ints);
    if (!owner) {
        struct process_status status;
        if (process_read_status(owners->os, pid, &status) != 0)
            return NULL;
        size_t index = ARRAY_LOWER_BOUND(&owners->list, &pid, order_ints);
        if (!(owner = ARRAY_INSERT(&owners->list, index)))
            return NULL;
        owner->pid = pid;
        owner->status = status;
        owner->in_tree =
            !owners->only_pid || process_descends_from(owners->os, pid, owners->only_pid);
    }
    if (!owner->met && (!owner->described ||
                        owners->os->now_ns(owners->os) - owner->described_ns > DESCRIPTION_LIFE_NS))
        read_description(owner, owners->os);
    owner->met = true;
    return owner;
}

struct owner *owners_confirm(struct owners *owners, int pid)
{
    struct owner *owner = ARRAY_SEARCH(&owners->list, &pid, order_ints);
    struct process_status status;
    if (!owner || !owner->met)
        return NULL;
    if (process_read_status(owners->os, pid, &status) != 0 || status.ended ||
        status.start_time != owner->status.start_time) {
        free(owner->command_line);
        ARRAY_REMOVE(&owners->list, (size_t)(owner - owners->list.items));
        return NULL;
    }
    owner->described =
        status.image == owner->status.image && text_equal(status.name, owner->status.name);
    owner->status = status;
    owner->status_ns = owners->os->reading_ns(owners->os);
    return owner;
}

void owner_describe(const struct owner *owner, struct reading *reading, struct raw_client *client)
{
    struct erg_values *values = &client->values;
    client->owner = owner->status.start_time << 24 ^ (uint64_t)owner->pid;
    client->excluded = !owner->in_tree;
    values_set(values, METRIC_PID, NULL, owner->pid);
    values_set_text(values, METRIC_NAME, owner->status.name);
    /* After an exec, the old command line would be another program's. */
    values_set_text(values, METRIC_COMMAND_LINE, owner->described ? owner->command_line : NULL);
    if (owner->has_uid) {
        values_set_text(values, METRIC_USER, owner->user);
        values_set(values, METRIC_UID, NULL, owner->uid);
    }
    if (owner->status.parent_pid > 0)
        values_set(values, METRIC_PARENT_PID, NULL, owner->status.parent_pid);
    if (*owner->parent_name && owner->named_parent_pid == owner->status.parent_pid)
        values_set_text(values, METRIC_PARENT_NAME, owner->parent_name);
    if (*owner->ancestors && owner->named_parent_pid == owner->status.parent_pid)
        values_set_text(values, METRIC_ANCESTORS, owner->ancestors);
    membership_describe(&owner->membership, values);
    struct raw_counter cpu =
        counter_in_time(METRIC_CPU, NULL, owner->status.cpu_ns, owner->status_ns, 1);
    if (!owner->status.hides_cpu)
        reading_put_counter(reading, &client->counters, &cpu);
}

void owners_forget_others(struct owners *owners)
{
    ARRAY_EACH(struct owner, owner, &owners->list) {
        if (!owner->met)
            free(owner->command_line);
    }
    ARRAY_KEEP(struct owner, owner, &owners->list, owner->met);
    ARRAY_EACH(struct owner, owner, &owners->list)
        owner->met = false;
}

void owners_release(struct owners *owners)
{
    ARRAY_EACH(struct owner, owner, &owners->list)
        free(owner->command_line);
    free(owners->list.items);
}
