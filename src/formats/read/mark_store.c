#include "formats/read/mark_store.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Then come the bins, the spans, the paths, and each path's name and device. */
struct stored_batch {
    size_t body_bytes;
    size_t bin_count;
    size_t span_count;
    size_t path_count;
    uint64_t timing;
    uint64_t faults[MARK_FAULT_COUNT];
};

struct stored_path {
    uint32_t id;
    uint32_t parent;
    uint32_t kind;
    uint32_t has_device;
};

static void add_body(struct buffer *out, const struct mark_batch *batch)
{
    ARRAY_EACH(const struct mark_sum, bin, &batch->bins)
        buffer_add_bytes(out, bin, sizeof *bin);
    ARRAY_EACH(const struct mark_sum, span, &batch->spans)
        buffer_add_bytes(out, span, sizeof *span);
    ARRAY_EACH(const struct mark_path, path, &batch->paths) {
        struct stored_path stored = {path->id, path->parent, path->kind, path->device != NULL};
        buffer_add_bytes(out, &stored, sizeof stored);
    }
    ARRAY_EACH(const struct mark_path, path, &batch->paths) {
        buffer_add_bytes(out, path->name, strlen(path->name) + 1);
        if (path->device)
            buffer_add_bytes(out, path->device, strlen(path->device) + 1);
    }
}

void mark_store_add(struct mark_store *store, const struct mark_batch *batch)
{
    struct out_file *file = &store->file;
    if (!file->is_open && !file->error)
        out_file_open_temporary(file);
    struct buffer body = {0};
    add_body(&body, batch);
    struct stored_batch head = {body.length,        batch->bins.count, batch->spans.count,
                                batch->paths.count, batch->timing,     {0}};
    memcpy(head.faults, batch->faults, sizeof head.faults);
    buffer_add_bytes(&file->text, &head, sizeof head);
    buffer_add_bytes(&file->text, buffer_text(&body), body.length);
    file->text.failed |= body.failed;
    store->size_bytes += (int64_t)(sizeof head + body.length);
    buffer_release(&body);
    out_file_spill(file);
}

static bool read_at(struct out_file *file, int64_t *offset, void *bytes, size_t size)
{
    ssize_t length = bytes ? pread(file->fd, bytes, size, *offset) : 0;
    if (!bytes || length != (ssize_t)size)
        file->error = !bytes ? -ENOMEM : length < 0 ? -errno : -EIO;
    *offset += length;
    return !file->error;
}

static const char *next_text(const char **texts)
{
    const char *text = *texts;
    *texts += strlen(text) + 1;
    return text;
}

bool mark_store_take(struct mark_store *store, int64_t *offset, struct mark_batch *batch)
{
    struct stored_batch head;
    if (!read_at(&store->file, offset, &head, sizeof head))
        return false;
    struct mark_sum *sums = arena_alloc_raw(&batch->arena, head.body_bytes + 1);
    struct mark_path *paths = arena_alloc(&batch->arena, (head.path_count + 1) * sizeof *paths);
    if (!read_at(&store->file, offset, paths ? sums : NULL, head.body_bytes))
        return false;
    batch->bins = (mark_sums){sums, head.bin_count, head.bin_count};
    batch->spans = (mark_sums){sums + head.bin_count, head.span_count, head.span_count};
    batch->paths = (mark_paths){paths, head.path_count, head.path_count};
    batch->timing = (unsigned)head.timing;
    memcpy(batch->faults, head.faults, sizeof head.faults);
    const struct stored_path *stored = (const void *)(sums + head.bin_count + head.span_count);
    const char *texts = (const char *)(stored + head.path_count);
    for (size_t i = 0; i < head.path_count; i++) {
        paths[i] = (struct mark_path){stored[i].id, stored[i].parent, stored[i].kind,
                                      .name = next_text(&texts)};
        paths[i].device = stored[i].has_device ? next_text(&texts) : NULL;
    }
    return true;
}
