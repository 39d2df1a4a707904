#include "formats/write/privacy.h"

#include <unistd.h>

#include "base/secrets.h"

static bool keeps_command_lines;

void privacy_keep_command_lines(void)
{
    keeps_command_lines = true;
}

bool privacy_mask_command(struct run_header *header, struct arena *arena)
{
    if (keeps_command_lines || !header->word_count)
        return false;
    const char **words = arena_alloc(arena, header->word_count * sizeof *words);
    bool has_changed = !words;
    for (size_t i = 0; words && i < header->word_count; i++) {
        struct buffer masked = {0};
        secrets_add_masked_word(&masked, header->command, i);
        words[i] = masked.failed ? NULL : arena_copy(arena, buffer_text(&masked));
        arena->failed |= masked.failed;
        if (!words[i])
            words[i] = "";
        has_changed |= !text_equal(words[i], header->command[i]);
        buffer_release(&masked);
    }
    header->command = words;
    header->word_count = words ? header->word_count : 0;
    return has_changed;
}

/* A process whose user is not known may be anyone's. */
static bool mask_client(struct erg_values *client, uid_t own_uid, struct buffer *masked)
{
    const char *line = values_text(client, METRIC_COMMAND_LINE);
    if (!line)
        return false;
    const char *kept = values_text(client, METRIC_NAME);
    if (values_number(client, METRIC_UID) == own_uid) {
        buffer_clear(masked);
        secrets_add_masked_line(masked, line);
        kept = masked->failed ? NULL : buffer_text(masked);
    }
    if (text_equal(kept, line))
        return false;
    values_remove(client, METRIC_COMMAND_LINE);
    values_set_text(client, METRIC_COMMAND_LINE, kept);
    return true;
}

bool privacy_mask_clients(struct erg_snapshot *snapshot)
{
    if (keeps_command_lines || !snapshot)
        return false;
    uid_t own_uid = getuid();
    struct buffer masked = {0};
    bool has_changed = false;
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(struct erg_client, client, &device->clients)
            has_changed |= mask_client(&client->values, own_uid, &masked);
    }
    buffer_release(&masked);
    return has_changed;
}

/* The old texts stay in the snapshot's arena. */
const char **privacy_save_clients(struct erg_snapshot *snapshot)
{
    size_t count = 0;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        count += device->clients.count;
    const char **saved = arena_alloc(&snapshot->arena, (count + 1) * sizeof *saved);
    const char **next = saved;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        for (size_t i = 0; saved && i < device->clients.count; i++)
            *next++ = values_text(&device->clients.items[i].values, METRIC_COMMAND_LINE);
    }
    return saved;
}

void privacy_restore_clients(struct erg_snapshot *snapshot, const char *const *saved)
{
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        for (size_t i = 0; saved && i < device->clients.count; i++)
            values_set_text(&device->clients.items[i].values, METRIC_COMMAND_LINE, *saved++);
    }
}
