/* The process table as a tree. Siblings keep the order into which the rows were sorted. */
#include <math.h>
#include <stdlib.h>

#include "base/canvas.h"
#include "cli/tui/state/rows.h"

enum {
    NONE = -1,
    INIT_PID = 1,
    DEEPEST = 16 /* that is drawn */
};

struct node {
    struct client_row row;
    int parent;
    int first_child;
    int last_child;
    int next_sibling;
    bool is_listed;
};

struct process_place {
    double pid; /* first, to be found by it */
    int node;
};

struct tree {
    struct arena *arena;
    ARRAY(struct node) nodes;
    ARRAY(struct process_place) places; /* by PID */
};

static int add_node(struct tree *tree, const struct client_row *row)
{
    double pid = values_number(row->values, METRIC_PID);
    int node = (int)tree->nodes.count;
    ARENA_APPEND(tree->arena, &tree->nodes, &(struct node){*row, NONE, NONE, NONE, NONE, false});
    if (tree->arena->failed || isnan(pid))
        return NONE;
    size_t index = ARRAY_LOWER_BOUND(&tree->places, &pid, order_doubles);
    struct process_place *place = ARENA_INSERT(tree->arena, &tree->places, index);
    if (place)
        *place = (struct process_place){pid, node};
    return node;
}

static int find_node(const struct tree *tree, double pid)
{
    const struct process_place *place = ARRAY_SEARCH(&tree->places, &pid, order_doubles);
    return place ? place->node : NONE;
}

/* An init that has no name would only push every row to the right. */
static int find_or_add(struct tree *tree, double pid, const char *name)
{
    if (!(pid > 0))
        return NONE;
    int found = find_node(tree, pid);
    if (found != NONE || (pid == INIT_PID && !name))
        return found;
    struct erg_values *values = arena_alloc(tree->arena, sizeof *values);
    if (!values)
        return NONE;
    *values = (struct erg_values){.arena = tree->arena};
    values_set(values, METRIC_PID, NULL, pid);
    values_set_text(values, METRIC_NAME, name);
    return add_node(tree, &(struct client_row){client_identity(0, values), .values = values});
}

static int find_root(const struct node *nodes, int node)
{
    while (nodes[node].parent != NONE)
        node = nodes[node].parent;
    return node;
}

/* A PID that has passed to another process could close a circle. */
static void adopt(struct node *nodes, int parent, int child)
{
    if (parent == NONE || find_root(nodes, parent) == child)
        return;
    nodes[child].parent = parent;
    if (nodes[parent].first_child == NONE)
        nodes[parent].first_child = child;
    else
        nodes[nodes[parent].last_child].next_sibling = child;
    nodes[parent].last_child = child;
}

/* All descend from init, so it joins no families unless it is there already. */
static void add_ancestors(struct tree *tree, int child, const char *list)
{
    struct short_text entries = short_text("%s", list ? list : "");
    for (char *cursor = entries.text, *entry, *name; (entry = text_next(&cursor, ','));) {
        if (child == NONE || tree->nodes.items[child].row.client_count ||
            tree->nodes.items[child].parent != NONE)
            return;
        double pid = (double)strtol(entry, &name, 10);
        int parent = find_or_add(tree, pid, pid == INIT_PID ? NULL : text_skip_blanks(name));
        adopt(tree->nodes.items, parent, child);
        child = parent;
    }
}

/* A family begins at the parent of a GPU's process, or else where it first branches. */
static int find_head(const struct node *nodes, int node)
{
    node = find_root(nodes, node);
    while (!nodes[node].row.client_count && nodes[node].first_child == nodes[node].last_child &&
           nodes[node].first_child != NONE && !nodes[nodes[node].first_child].row.client_count)
        node = nodes[node].first_child;
    return node;
}

static void list_family(struct client_rows *rows, struct node *nodes, int root)
{
    for (int at = root; at != NONE;) {
        struct node *node = &nodes[at];
        if (at != root) {
            const struct client_row *parent = &nodes[node->parent].row;
            node->row.depth = min_int(parent->depth + 1, DEEPEST);
            node->row.open_branches = parent->open_branches | (uint32_t)(node->next_sibling != NONE)
                                                                  << (node->row.depth - 1);
        }
        node->is_listed = true;
        ARRAY_APPEND(&rows->list, &node->row);
        if (node->first_child != NONE) {
            at = node->first_child;
            continue;
        }
        while (at != root && nodes[at].next_sibling == NONE)
            at = nodes[at].parent;
        at = at == root ? NONE : nodes[at].next_sibling;
    }
}

void rows_make_tree(struct client_rows *rows)
{
    struct tree tree = {.arena = &rows->arena};
    int count = (int)rows->list.count;
    ARRAY_EACH(const struct client_row, row, &rows->list)
        add_node(&tree, row);
    if (!tree.nodes.items)
        return;
    /* Whether init is there must not depend on the order of the rows. */
    ARRAY_EACH(const struct client_row, row, &rows->list) {
        if (values_number(row->values, METRIC_PARENT_PID) == INIT_PID)
            find_or_add(&tree, INIT_PID, values_text(row->values, METRIC_PARENT_NAME));
    }
    for (int i = 0; i < count && !rows->arena.failed; i++) {
        const struct erg_values *values = rows->list.items[i].values;
        int parent = find_or_add(&tree, values_number(values, METRIC_PARENT_PID),
                                 values_text(values, METRIC_PARENT_NAME));
        adopt(tree.nodes.items, parent, i);
        add_ancestors(&tree, parent, values_text(values, METRIC_ANCESTORS));
    }
    if (rows->arena.failed)
        return;
    rows->list.count = 0;
    for (int i = 0; i < count; i++) {
        if (!tree.nodes.items[i].is_listed)
            list_family(rows, tree.nodes.items, find_head(tree.nodes.items, i));
    }
}
