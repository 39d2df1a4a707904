#include "formats/read/mark_store.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Then come the bins, the spans, the paths, and each path's name and device. */
struct stored_batch {
    size_t body_bytes;
    struct mark_batch batch; /* its pointers are stale, as are those of the paths */
};

static void add_body(struct buffer *out, const struct mark_batch *batch)
{
    ARRAY_EACH(const struct mark_sum, bin, &batch->bins)
        buffer_add_bytes(out, bin, sizeof *bin);
    ARRAY_EACH(const struct mark_sum, span, &batch->spans)
        buffer_add_bytes(out, span, sizeof *span);
    ARRAY_EACH(const struct mark_path, path, &batch->paths)
        buffer_add_bytes(out, path, sizeof *path);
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
    struct stored_batch head = {body.length, *batch};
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
    if (!read_at(&store->file, offset, sums, head.body_bytes))
        return false;
    size_t bins = head.batch.bins.count, spans = head.batch.spans.count,
           paths = head.batch.paths.count;
    batch->bins = (mark_sums){sums, bins, bins};
    batch->spans = (mark_sums){sums + bins, spans, spans};
    batch->paths = (mark_paths){(void *)(sums + bins + spans), paths, paths};
    batch->timing = head.batch.timing;
    memcpy(batch->faults, head.batch.faults, sizeof batch->faults);
    const char *texts = (const char *)(batch->paths.items + paths);
    ARRAY_EACH(struct mark_path, path, &batch->paths) {
        path->name = next_text(&texts);
        path->device = path->device ? next_text(&texts) : NULL;
    }
    return true;
}
