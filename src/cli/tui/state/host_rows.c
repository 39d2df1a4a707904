#include "cli/tui/state/host_rows.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/tui/state/fleet.h"
#include "cli/tui/state/name_list.h"

const struct table_column HOST_COLUMNS[HOST_COLUMN_COUNT] = {
    [HOST_NAME] = {.title = "HOST"},
    [HOST_STATE] = {.title = "STATE"},
    [HOST_FREE] = {"FREE", .right = true},
    [HOST_MAP] = {"GPUS", .importance = 8},
    [HOST_HELD] = {"GPUS", .right = true},
    [HOST_IDLE] = {"IDLE", .right = true},
    [HOST_SHARED] = {"SHARED", .right = true, .importance = 9},
    [HOST_MODEL] = {"MODEL", .importance = 2},
    [HOST_LOAD] = {"LOAD", .right = true, .importance = 11},
    [HOST_LOAD_BAR] = {"", .importance = 1},
    [HOST_MEMORY] = {"MEMORY", .right = true, .importance = 4},
    [HOST_POWER] = {"POWER", .right = true, .importance = 10},
    [HOST_ENERGY] = {"ENERGY", .right = true, .importance = 6},
    [HOST_USERS] = {"USERS", .importance = 7},
    [HOST_JOBS] = {"JOBS", .importance = 3},
    [HOST_HOSTS] = {"HOSTS", .importance = 5},
};

/* The group of holders whose user or job is not known, or who cannot be seen at all. */
static const char NO_GROUP[] = "-";

struct group {
    const char *key;
    struct host_tally tally;
    const struct whole_gpu *last_gpu;
};

struct builder {
    struct host_rows *rows;
    struct arena *arena;
    const char *filter;
    bool has_energy;
    struct host_tally total;
    struct index hosts_by_machine;
    struct index groups_by_key;
    ARRAY(struct group *) groups;
};

bool host_rows_have_groups(const struct host_rows *rows)
{
    return rows->grouping != GROUP_NONE && !*rows->within_group;
}

bool host_rows_have_column(const struct host_rows *rows, enum host_column column)
{
    if (column == HOST_ENERGY)
        return !host_rows_have_groups(rows) && rows->total.cells[column].text;
    if (!host_rows_have_groups(rows))
        return column != HOST_HELD && column != HOST_IDLE && column != HOST_SHARED &&
               column != HOST_HOSTS;
    return column != HOST_STATE && column != HOST_FREE && column != HOST_MAP &&
           column != (rows->grouping == GROUP_USER ? HOST_USERS : HOST_JOBS);
}

const char *host_rows_title(const struct host_rows *rows, enum host_column column)
{
    if (host_rows_have_groups(rows) && column == HOST_NAME)
        return rows->grouping == GROUP_USER ? "USER" : "JOB";
    if (host_rows_have_groups(rows) && column == HOST_POWER)
        return "GPU POWER";
    return HOST_COLUMNS[column].title;
}

static struct host_cell list_cell(struct arena *arena, text_list *names, bool makes_ranges)
{
    return (struct host_cell){name_list_join(names, makes_ranges, arena), NAN};
}

static struct host_cell count_cell(struct arena *arena, int count)
{
    return (struct host_cell){arena_format(arena, "%d", count), count};
}

static struct host_cell sum_cell(struct arena *arena, struct partial_sum sum, const char *text)
{
    if (!sum.has_part)
        return (struct host_cell){"-", NAN};
    return (struct host_cell){arena_format(arena, "%s%s", sum.lacks_part ? ">" : "", text),
                              sum.value};
}

static struct short_text describe_power(double power_w)
{
    if (power_w >= 9999.5)
        return short_text("%.1f kW", power_w / 1000);
    return short_text(power_w >= 99.95 ? "%.0f W" : "%.1f W", power_w);
}

static struct short_text describe_memory(const struct host_tally *tally)
{
    static const double TIB = 1024.0 * 1024 * 1024 * 1024;
    double used_bytes = tally->used_bytes.value, total_bytes = tally->total_bytes.value;
    if (tally->total_bytes.lacks_part)
        return short_text("%s", human_number(UNIT_BYTES, used_bytes).text);
    if (total_bytes >= 4 * TIB)
        return short_text("%.1f/%.1f TiB", used_bytes / TIB, total_bytes / TIB);
    return short_text("%s", human_pair(UNIT_BYTES, used_bytes, total_bytes).text);
}

static struct host_row new_row(struct arena *arena, const char *name)
{
    struct host_row row = {0};
    for (enum host_column column = 0; column < HOST_COLUMN_COUNT; column++)
        row.cells[column].number = NAN;
    row.cells[HOST_NAME].text = arena_format(arena, "%.*s", MOST_LISTED_BYTES, name);
    return row;
}

static void fill_row(struct host_row *row, struct host_tally *tally, struct arena *arena)
{
    struct host_cell *cells = row->cells;
    int free_count = tally->use_counts[GPU_FREE];
    struct partial_sum load = tally->load;
    load.value /= max_int(tally->gpu_count, 1);
    cells[HOST_FREE] =
        (struct host_cell){arena_format(arena, "%d/%d", free_count, tally->gpu_count), free_count};
    cells[HOST_HELD] = count_cell(arena, tally->gpu_count);
    cells[HOST_IDLE] = count_cell(arena, tally->use_counts[GPU_IDLE]);
    cells[HOST_SHARED] = count_cell(arena, tally->shared_count);
    cells[HOST_MAP].number = tally->use_counts[GPU_IDLE];
    cells[HOST_MODEL] = list_cell(arena, &tally->models, false);
    cells[HOST_LOAD] = sum_cell(arena, load, human_number(UNIT_RATIO, load.value).text);
    cells[HOST_MEMORY] = sum_cell(arena, tally->used_bytes, describe_memory(tally).text);
    cells[HOST_POWER] = sum_cell(arena, tally->power_w, describe_power(tally->power_w.value).text);
    cells[HOST_USERS] = list_cell(arena, &tally->users, false);
    cells[HOST_JOBS] = list_cell(arena, &tally->jobs, false);
    cells[HOST_HOSTS] = list_cell(arena, &tally->hosts, true);
}

static struct host_cell energy_cell(struct arena *arena, struct partial_sum energy_j)
{
    return sum_cell(arena, energy_j, human_number(UNIT_JOULES, energy_j.value).text);
}

static bool has_text(const char *text, const char *filter)
{
    return !*filter || (text && strcasestr(text, filter));
}

static const char *group_of(const struct builder *builder, const struct gpu_holder *holder)
{
    const char *key = builder->rows->grouping == GROUP_USER ? holder->user : holder->job;
    return key && *key ? key : NO_GROUP;
}

static bool is_wanted(const struct builder *builder, const struct host *host,
                      const struct whole_gpu *gpu, const struct gpu_holder *holder)
{
    const char *within = builder->rows->within_group, *filter = builder->filter;
    if (*within && strncmp(group_of(builder, holder), within, VIEW_TEXT_MAX - 1) != 0)
        return false;
    return has_text(host->name, filter) || has_text(gpu->name, filter) ||
           has_text(holder->user, filter) || has_text(holder->job, filter) ||
           has_text(holder->program, filter);
}

static bool is_listed(const struct builder *builder, const struct host *host,
                      const whole_gpus *gpus)
{
    bool has_match =
        has_text(host->name, builder->filter) || text_equal(host_state_name(host), builder->filter);
    ARRAY_EACH(const struct whole_gpu, gpu, gpus) {
        has_match = has_match || has_text(gpu->name, builder->filter);
        ARRAY_EACH(const struct gpu_holder, holder, &gpu->holders) {
            if (is_wanted(builder, host, gpu, holder))
                return true;
        }
    }
    return has_match && !*builder->rows->within_group;
}

static bool is_shared(const struct builder *builder, const struct whole_gpu *gpu, const char *key)
{
    ARRAY_EACH(const struct gpu_holder, holder, &gpu->holders) {
        if (!text_equal(group_of(builder, holder), key))
            return true;
    }
    return false;
}

static void add_to_group(struct builder *builder, const struct host *host,
                         const struct whole_gpu *gpu, const struct gpu_holder *holder)
{
    if (!is_wanted(builder, host, gpu, holder))
        return;
    const char *key = group_of(builder, holder);
    struct group *group = index_get(&builder->groups_by_key, builder->arena, key, sizeof *group);
    if (!group || (!group->key && !ARENA_APPEND(builder->arena, &builder->groups, &group)))
        return;
    group->key = key;
    tally_add_holder(&group->tally, holder, builder->arena);
    if (group->last_gpu == gpu)
        return;
    group->last_gpu = gpu;
    tally_add_gpu(&group->tally, gpu, builder->arena);
    group->tally.shared_count += is_shared(builder, gpu, key);
    partial_sum_add(&group->tally.power_w, gpu->power_w, false);
    ARENA_APPEND(builder->arena, &group->tally.hosts, &host->name);
}

static void add_to_groups(struct builder *builder, const struct host *host, const whole_gpus *gpus)
{
    ARRAY_EACH(const struct whole_gpu, gpu, gpus) {
        ARRAY_EACH(const struct gpu_holder, holder, &gpu->holders)
            add_to_group(builder, host, gpu, holder);
    }
}

static void add_to_tally(struct host_tally *tally, const struct host *host, const whole_gpus *gpus,
                         struct arena *arena)
{
    const struct erg_values *values =
        host->sample ? &host->sample->values : &(struct erg_values){0};
    const char *unmeasured = values_text(values, METRIC_UNMEASURED);
    bool is_low = unmeasured && *unmeasured;
    partial_sum_add(&tally->power_w,
                    host->state == HOST_UP ? values_number(values, METRIC_POWER) : NAN, is_low);
    partial_sum_add(&tally->energy_j, values_number(values, METRIC_ENERGY) + host->earlier_energy_j,
                    is_low);
    ARRAY_EACH(const struct whole_gpu, gpu, gpus)
        tally_add_gpu(tally, gpu, arena);
}

static void add_host_row(struct builder *builder, struct host *host, const whole_gpus *gpus)
{
    struct arena *arena = builder->arena;
    struct host_tally tally = {0};
    struct host_row row = new_row(arena, host->name);
    char *map = arena_alloc(arena, gpus->count + 1);
    add_to_tally(&tally, host, gpus, arena);
    for (size_t i = 0; map && i < gpus->count; i++) {
        map[i] = GPU_USE_SIGNS[gpus->items[i].use];
        ARRAY_EACH(const struct gpu_holder, holder, &gpus->items[i].holders)
            tally_add_holder(&tally, holder, arena);
    }
    row.host = host;
    row.is_marked = host->state == HOST_SLOW || host->state == HOST_DOWN || host->is_older;
    row.cells[HOST_STATE].text = host_state_name(host);
    row.cells[HOST_MAP].text = map;
    if (host->state == HOST_UP)
        fill_row(&row, &tally, arena);
    else if (*host->remark)
        row.remark = arena_copy(arena, host->remark);
    if (builder->has_energy)
        row.cells[HOST_ENERGY] = energy_cell(arena, tally.energy_j);
    ARENA_APPEND(arena, &builder->rows->list, &row);
}

/* The host that has been added under another name of the same machine; or NULL. */
static const struct host *find_twin(struct builder *builder, const struct host *host)
{
    if (host->state != HOST_UP || !host->machine_hash)
        return NULL;
    const struct host **first = index_get(&builder->hosts_by_machine, builder->arena,
                                          TEXT("%" PRIx64, host->machine_hash), sizeof(void *));
    if (first && !*first)
        *first = host;
    return first && *first != host ? *first : NULL;
}

static void add_host(struct builder *builder, struct host *host)
{
    struct host_rows *rows = builder->rows;
    bool is_up = host->state == HOST_UP;
    const whole_gpus *gpus = is_up ? &host->gpus : &(whole_gpus){0};
    if (!is_listed(builder, host, gpus))
        return;
    const struct host *twin = find_twin(builder, host);
    if (twin) {
        struct host_row row = new_row(builder->arena, host->name);
        row.host = host;
        row.cells[HOST_STATE].text = "same";
        row.remark =
            arena_format(builder->arena, "it is the machine that counts as %s", twin->name);
        if (!host_rows_have_groups(rows))
            ARENA_APPEND(builder->arena, &rows->list, &row);
        return;
    }
    rows->host_count++;
    rows->up_count += is_up;
    rows->is_simulated |= host->sample && host->sample->is_simulated;
    add_to_tally(&builder->total, host, gpus, builder->arena);
    if (host_rows_have_groups(rows))
        add_to_groups(builder, host, gpus);
    else
        add_host_row(builder, host, gpus);
}

/* The unknown comes last in both directions. */
static int compare_rows(const struct host_row *a, const struct host_row *b, int direction)
{
    const struct host_cell *x = &a->order, *y = &b->order;
    if (isnan(x->number) != isnan(y->number))
        return isnan(x->number) ? 1 : -1;
    if (!x->text != !y->text)
        return x->text ? -1 : 1;
    int order = ORDER_OF(x->number, y->number);
    if (isnan(x->number) && x->text)
        order = text_compare_naturally(x->text, y->text);
    if (order)
        return direction * ORDER_OF(order, 0);
    return text_compare_naturally(a->cells[HOST_NAME].text, b->cells[HOST_NAME].text);
}

static int ascending(const void *a, const void *b)
{
    return compare_rows(a, b, 1);
}

static int descending(const void *a, const void *b)
{
    return compare_rows(a, b, -1);
}

void host_rows_select(struct host_rows *rows, int index)
{
    rows->selected = clamp_int(index, 0, (int)rows->list.count - 1);
    if (rows->list.count)
        rows->selected_hash = text_hash(rows->list.items[rows->selected].cells[HOST_NAME].text);
}

static void sort_rows(struct host_rows *rows)
{
    ARRAY_EACH(struct host_row, row, &rows->list)
        row->order = row->cells[host_rows_have_column(rows, rows->sort) ? rows->sort : HOST_NAME];
    ARRAY_SORT(&rows->list, rows->is_descending ? descending : ascending);
    rows->selected = clamp_int(rows->selected, 0, (int)rows->list.count - 1);
    for (size_t i = 0; i < rows->list.count; i++) {
        if (text_hash(rows->list.items[i].cells[HOST_NAME].text) == rows->selected_hash)
            rows->selected = (int)i;
    }
}

void host_rows_build(struct view *view)
{
    struct host_rows *rows = &view->fleet->rows;
    struct arena *arena = &rows->arena;
    /* A live host's energy begins anew with each connection, so a sum of those means nothing. */
    struct builder builder = {rows, arena, view->filter, .has_energy = view->playback.is_replay};
    view->fleet->has_news = false;
    arena_reset(arena);
    memset(&rows->list, 0, sizeof rows->list);
    rows->host_count = rows->up_count = 0;
    rows->is_simulated = false;
    ARRAY_EACH(struct host *const, host, &view->fleet->hosts)
        add_host(&builder, *host);
    ARRAY_EACH(struct group *const, group, &builder.groups) {
        struct host_row row = new_row(arena, (*group)->key);
        fill_row(&row, &(*group)->tally, arena);
        ARENA_APPEND(arena, &rows->list, &row);
    }
    index_release(&builder.hosts_by_machine);
    index_release(&builder.groups_by_key);
    rows->gpu_count = builder.total.gpu_count;
    rows->free_count = builder.total.use_counts[GPU_FREE];
    rows->total = new_row(arena, "total");
    builder.total.models.count = 0;
    fill_row(&rows->total, &builder.total, arena);
    if (builder.has_energy)
        rows->total.cells[HOST_ENERGY] = energy_cell(arena, builder.total.energy_j);
    if (arena->failed)
        rows->list.count = 0;
    sort_rows(rows);
}
