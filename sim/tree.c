/* The simulator's files. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/sim.h"

enum {
    MOST_LINKS_FOLLOWED = 16
};

static struct sim_file *child_named(const struct sim_file *directory, const char *name)
{
    struct sim_file *child = directory->first_child;
    uint64_t hash = text_hash(name);
    while (child && (child->name_hash != hash || !text_equal(child->name, name)))
        child = child->next_sibling;
    return child;
}

static struct sim_file *add_child(struct sim *sim, struct sim_file *directory, const char *name)
{
    struct sim_file *child = calloc(1, sizeof *child);
    if (!child || !(child->name = strdup(name))) {
        free(child);
        sim->failed = true;
        return NULL;
    }
    child->name_hash = text_hash(name);
    child->inode = ++sim->last_inode;
    child->parent = directory;
    child->next_sibling = directory->first_child;
    directory->first_child = child;
    directory->is_directory = true;
    return child;
}

/* A link's target takes the place of the path so far. */
static struct sim_file *walk(struct sim *sim, const char *path, bool create, bool follow_last)
{
    struct short_text left = short_text("%s", path);
    char *cursor = left.text;
    struct sim_file *file = *path ? sim->root : NULL;
    int links = 0;
    for (const char *step; file && (step = text_next(&cursor, '/'));) {
        if (!*step)
            continue;
        struct sim_file *child = child_named(file, step);
        file = child || !create ? child : add_child(sim, file, step);
        if (!file || !file->link_target || (!*cursor && !follow_last))
            continue;
        left = short_text("%s/%s", file->link_target, cursor);
        cursor = left.text;
        file = ++links > MOST_LINKS_FOLLOWED ? NULL : sim->root;
    }
    return file;
}

struct sim_file *sim_find(struct sim *sim, const char *path)
{
    return walk(sim, path, false, true);
}

static struct sim_file *create(struct sim *sim, const char *path)
{
    struct sim_file *file = walk(sim, path, true, true);
    if (!file)
        file = &sim->spare_file;
    buffer_clear(&file->text);
    file->number = NULL;
    file->print = NULL;
    return file;
}

struct sim_file *sim_directory(struct sim *sim, const char *path)
{
    struct sim_file *file = create(sim, path);
    file->is_directory = true;
    return file;
}

struct sim_file *sim_write(struct sim *sim, const char *path, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct sim_file *file = create(sim, path);
    buffer_add(&file->text, text);
    sim->failed |= file->text.failed;
    return file;
}

struct sim_file *sim_show_number(struct sim *sim, const char *path, const double *number)
{
    struct sim_file *file = create(sim, path);
    file->number = number;
    return file;
}

struct sim_file *sim_show(struct sim *sim, const char *path,
                          void (*print)(struct sim *, void *, struct buffer *), void *subject)
{
    struct sim_file *file = create(sim, path);
    file->print = print;
    file->subject = subject;
    return file;
}

void sim_link(struct sim *sim, const char *path, const char *target)
{
    struct sim_file *file = walk(sim, path, true, false);
    if (!file)
        return;
    free(file->link_target);
    file->link_target = strdup(target);
    sim->failed |= !file->link_target;
}

void sim_free_tree(struct sim_file *top)
{
    for (struct sim_file *file = top, *next; file; file = next) {
        next = file->first_child;
        if (next) {
            file->first_child = next->next_sibling;
            continue;
        }
        next = file == top ? NULL : file->parent;
        buffer_release(&file->text);
        free(file->link_target);
        free(file->name);
        free(file);
    }
}

void sim_remove(struct sim *sim, const char *path)
{
    struct sim_file *file = walk(sim, path, false, false);
    if (!file || !file->parent)
        return;
    struct sim_file **place = &file->parent->first_child;
    while (*place != file)
        place = &(*place)->next_sibling;
    *place = file->next_sibling;
    sim_free_tree(file);
}

struct short_text sim_path_of(const struct sim_file *file)
{
    struct short_text path = {""};
    for (; file->parent; file = file->parent)
        path = short_text("/%s%s", file->name, path.text);
    return path;
}
