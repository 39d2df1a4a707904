#include "sources/container_names.h"

#include <ctype.h>
#include <string.h>

#include "base/os/files.h"

enum {
    SHORTEST_ID = 12,
    MOST_STATE_BYTES = 8 * 1024 * 1024
};

static const char NAME_LETTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

struct search {
    struct container_names *names;
    const char *id;
};

/* Kubernetes allows no underscore in a name, so it joins names with that. */
static bool split_in_three(char *text, char *parts[3])
{
    bool is_plain = !text[strspn(text, NAME_LETTERS)];
    for (int i = 0; i < 3; i++)
        parts[i] = text_next(&text, '_');
    return is_plain && parts[2] && *parts[0] && *parts[1] && !text_next(&text, '_');
}

static void name_pod(struct container_names *names, const char *pod_namespace, const char *pod)
{
    if (strlen(pod_namespace) >= sizeof names->pod_namespace || strlen(pod) >= sizeof names->pod)
        return;
    text_copy(names->pod_namespace, sizeof names->pod_namespace, pod_namespace);
    text_copy(names->pod, sizeof names->pod, pod);
}

static void name_container(struct container_names *names, const char *name, size_t length)
{
    if (length < sizeof names->container)
        text_format(names->container, sizeof names->container, "%.*s", (int)length, name);
}

/* "POD_NAMESPACE_CONTAINER-ID.log". The kubelet cuts the id short to fit 255 bytes. */
static void examine_log_link(void *context, const char *entry, uint64_t inode)
{
    (void)inode;
    const struct search *search = context;
    const char *dash = strrchr(entry, '-');
    size_t length = dash ? strcspn(dash + 1, ".") : 0;
    if (length < SHORTEST_ID || strncmp(dash + 1, search->id, length) != 0 ||
        !text_equal(dash + 1 + length, ".log"))
        return;
    struct short_text joined = short_text("%.*s", (int)(dash - entry), entry);
    char *parts[3];
    if (!split_in_three(joined.text, parts))
        return;
    name_pod(search->names, parts[1], parts[0]);
    name_container(search->names, parts[2], strlen(parts[2]));
}

/* "NAMESPACE_POD_UID" */
static void examine_log_folder(void *context, const char *entry, uint64_t inode)
{
    (void)inode;
    const struct search *search = context;
    struct short_text joined = short_text("%s", entry);
    char *parts[3];
    if (split_in_three(joined.text, parts) && text_equal(parts[2], search->id))
        name_pod(search->names, parts[0], parts[1]);
}

/* What follows `key` in the outermost object of a JSON text, or NULL. Labels can have any key. */
static const char *after_outermost(const char *json, const char *key)
{
    int depth = 0;
    for (bool is_quoted = false; *json; json++) {
        if (!is_quoted && depth == 1 && text_after(json, key))
            return json + strlen(key);
        if (is_quoted && *json == '\\' && json[1])
            json++;
        else if (*json == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted)
            depth += (*json == '{') - (*json == '}');
    }
    return NULL;
}

/* Takes a name that ends its JSON string. */
static void name_container_from(struct container_names *names, const char *text)
{
    size_t length = text ? strspn(text, NAME_LETTERS) : 0;
    if (length && text[length] == '"')
        name_container(names, text, length);
}

/* Tools that edit such a file indent it. No name or id has a blank, so texts may lose theirs too.
 */
static void read_without_blanks(struct os *os, const char *path, struct buffer *state)
{
    os_read_up_to(os, path, MOST_STATE_BYTES, state);
    size_t kept = 0;
    for (size_t i = 0; i < state->length; i++) {
        if (!isspace((unsigned char)state->bytes[i]))
            state->bytes[kept++] = state->bytes[i];
    }
    if (state->length)
        state->bytes[state->length = kept] = '\0';
}

static void ask_docker(struct container_names *names, struct os *os, const char *id)
{
    struct buffer state = {0};
    read_without_blanks(os, PATH("/var/lib/docker/containers/%s/config.v2.json", id), &state);
    name_container_from(names, after_outermost(buffer_text(&state), "\"Name\":\"/"));
    buffer_release(&state);
}

static void ask_podman(struct container_names *names, struct os *os, const char *id)
{
    struct buffer state = {0};
    read_without_blanks(os, "/var/lib/containers/storage/overlay-containers/containers.json",
                        &state);
    struct short_text lead = short_text("{\"id\":\"%s\",\"names\":[\"", id);
    const char *found = strstr(buffer_text(&state), lead.text);
    name_container_from(names, found ? found + strlen(lead.text) : NULL);
    buffer_release(&state);
}

void container_names_find(struct container_names *names, struct os *os, const char *pod_uid,
                          const char *container_id)
{
    bool lacks_container = *container_id && !*names->container;
    if (*pod_uid && lacks_container)
        os->list(os, "/var/log/containers", examine_log_link,
                 &(struct search){names, container_id});
    if (*pod_uid && !*names->pod)
        os->list(os, "/var/log/pods", examine_log_folder, &(struct search){names, pod_uid});
    if (!*pod_uid && lacks_container)
        ask_docker(names, os, container_id);
    if (!*pod_uid && lacks_container && !*names->container)
        ask_podman(names, os, container_id);
}
