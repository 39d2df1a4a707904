#include "sources/cgroup.h"

#include <string.h>

#include "base/buffer.h"
#include "base/os/files.h"
#include "base/parse.h"

enum {
    CGROUP_PATH_MAX = 4096,
    OPAQUE_JOB_LENGTH = 14,
    STATIC_POD_UID_LENGTH = 32,
    MOST_ENVIRONMENT_BYTES = 2 * 1024 * 1024
};

static const char HEX_DIGITS[] = "0123456789abcdef";

/* One name in a cgroup's path, with its neighbours. Those are empty at the ends. */
struct place {
    const char *parent;
    const char *name;
    const char *child;
    const char *grandchild;
};

static bool is_opaque_job(const char *name)
{
    return strlen(name) == OPAQUE_JOB_LENGTH && *name == 's' &&
           strspn(name + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == OPAQUE_JOB_LENGTH - 1;
}

static void find_job(const struct place *place, struct membership *found)
{
    const char *step = text_after(place->child, "step_");
    bool in_scope = strstr(place->parent, "slurmstepd.scope") != NULL;
    bool under_slurm = in_scope || text_after(place->parent, "uid_");
    bool numbered = parse_numbered(place->name, "job_", "") >= 0 && (step || under_slurm);
    bool opaque = !numbered && step && (in_scope || is_opaque_job(place->name));
    bool is_slurms_own = step && text_equal(place->grandchild, "slurm");
    if ((!numbered && !opaque) || is_slurms_own || strlen(place->name) >= JOB_ID_MAX)
        return;
    text_copy(found->job, sizeof found->job,
              numbered ? text_after(place->name, "job_") : place->name);
    text_copy(found->opaque_job, sizeof found->opaque_job, opaque ? place->name : "");
    /* Under cgroup v1, some controllers stop at the job. */
    if (step && strlen(step) < JOB_ID_MAX)
        text_copy(found->step, sizeof found->step, step);
}

/* "pod<uid>", or "kubepods-burstable-pod<uid>.slice" with underscores for the uid's dashes. */
static void find_pod(const char *name, struct membership *found)
{
    const char *in_slice = strstr(name, "-pod");
    const char *uid = in_slice ? in_slice + strlen("-pod") : text_after(name, "pod");
    size_t length = uid ? strspn(uid, "0123456789abcdef-_") : 0;
    if (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH)
        return;
    if (in_slice ? !text_after(uid + length, ".slice") : uid[length] != '\0')
        return;
    text_format(found->pod, sizeof found->pod, "%.*s", (int)length, uid);
    for (char *underscore; (underscore = strchr(found->pod, '_'));)
        *underscore = '-';
}

/* The id alone, or after its runtime's name. conmon watches a container from outside. */
static void find_container(const char *name, struct membership *found)
{
    const char *id = name + strlen(name);
    while (id > name && id[-1] != '-' && id[-1] != ':')
        id--;
    if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
        return;
    const char *suffix = id + CONTAINER_ID_LENGTH;
    if (!*suffix || text_equal(suffix, ".scope"))
        text_format(found->container, sizeof found->container, "%.*s", CONTAINER_ID_LENGTH, id);
}

static const char *next_name(char **cursor)
{
    const char *name = text_next(cursor, '/');
    return name ? name : "";
}

/* A line is "id:controllers:path". Where containers nest, the innermost comes last and stands. */
static bool examine_line(void *found, const char *line)
{
    char path[CGROUP_PATH_MAX];
    const char *start = strstr(line, ":/");
    if (!start || !text_copy(path, sizeof path, start + 2))
        return true;
    text_trim_end(path);
    char *cursor = path;
    struct place place = {.parent = "", .name = next_name(&cursor)};
    place.child = next_name(&cursor);
    while (*place.name) {
        place.grandchild = next_name(&cursor);
        find_job(&place, found);
        find_pod(place.name, found);
        find_container(place.name, found);
        place = (struct place){place.name, place.child, place.grandchild, NULL};
    }
    return true;
}

/* Only a variable that was read to its end counts. */
static const char *find_variable(const struct buffer *environment, const char *prefix)
{
    for (size_t offset = 0; offset < environment->length;) {
        const char *variable = environment->bytes + offset;
        offset += strlen(variable) + 1;
        if (offset <= environment->length && text_after(variable, prefix))
            return text_after(variable, prefix);
    }
    return NULL;
}

/* A process can inherit another job's variables, so they must name this very cgroup. */
static void look_up_job_number(struct os *os, int pid, struct membership *found)
{
    struct buffer environment = {0};
    os_read_up_to(os, PATH("/proc/%d/environ", pid), MOST_ENVIRONMENT_BYTES, &environment);
    const char *text = find_variable(&environment, "SLURM_JOB_ID=");
    int number = text ? parse_numbered(text, "", "") : -1;
    if (number >= 0 &&
        text_equal(find_variable(&environment, "SLURM_JOB_SLUID="), found->opaque_job))
        text_format(found->job, sizeof found->job, "%d", number);
    buffer_release(&environment);
}

void membership_refresh(struct membership *membership, struct os *os, int pid)
{
    struct membership found = {0};
    if (os_each_line(os, PATH("/proc/%d/cgroup", pid), examine_line, &found) != 0)
        return;
    bool has_number = !text_equal(membership->job, membership->opaque_job);
    if (*found.opaque_job && has_number && text_equal(found.opaque_job, membership->opaque_job))
        text_copy(found.job, sizeof found.job, membership->job);
    else if (*found.opaque_job)
        look_up_job_number(os, pid, &found);
    if (text_equal(found.pod, membership->pod) &&
        text_equal(found.container, membership->container))
        found.names = membership->names;
    container_names_find(&found.names, os, found.pod, found.container);
    *membership = found;
}

static void set_unless_empty(struct erg_values *values, enum metric metric, const char *text)
{
    values_set_text(values, metric, *text ? text : NULL);
}

void membership_describe(const struct membership *membership, struct erg_values *values)
{
    set_unless_empty(values, METRIC_JOB, membership->job);
    set_unless_empty(values, METRIC_JOB_STEP, membership->step);
    set_unless_empty(values, METRIC_POD, membership->pod);
    set_unless_empty(values, METRIC_POD_NAMESPACE, membership->names.pod_namespace);
    set_unless_empty(values, METRIC_POD_NAME, membership->names.pod);
    set_unless_empty(values, METRIC_CONTAINER, membership->container);
    set_unless_empty(values, METRIC_CONTAINER_NAME, membership->names.container);
}
