/* The part of the help that explains the columns and the drivers' words of the screen beneath. */
#include "cli/tui/layout/layout.h"
#include "cli/tui/state/fleet.h"
#include "sources/words.h"

static const char *const DEVICE_MEANINGS[DEVICE_COLUMN_COUNT] = {
    [DEVICE_LABEL] = "the number that --device takes",
    [DEVICE_NAME] = "the model, or a slice of the GPU above",
    [DEVICE_LOAD] = "the share of the time in which it worked",
    [DEVICE_MEMORY] = "used and total, of its own memory if it has any",
    [DEVICE_POWER] = "the mean since the last sample, and the limit",
    [DEVICE_ENERGY] = "since monitoring began; 3,600 kJ is 1 kWh",
    [DEVICE_CLOCK] = "the frequency of its main clock",
    [DEVICE_TEMPERATURE] = "of the chip itself, unless another sensor is named",
    [DEVICE_FAN] = "the speed or the duty of its fastest fan",
    [DEVICE_HELD_IDLE] = "for how long it has been held without work, and by whom"};

static const char *const PROCESS_MEANINGS[METRIC_COUNT + 1] = {
    [METRIC_PID] = "the process; it has a row for each time that it opened a GPU",
    [METRIC_USER] = "who runs it",
    [METRIC_JOB] = "its Slurm job",
    [METRIC_POD_NAMESPACE] = "its Kubernetes namespace",
    [METRIC_POD] = "its Kubernetes pod",
    [METRIC_CONTAINER] = "its container's name or id",
    [METRIC_COUNT] = "how many opens of a GPU the row adds up",
    [METRIC_INDEX] = "the GPU that it uses",
    [METRIC_MINOR] = "the number of the device node that it opened",
    [METRIC_CLIENT_ID] = "the kernel's number for this open of the GPU",
    [METRIC_BUSY] = "its share of the time of its busiest engine",
    [METRIC_MEAN_BUSY] = "its mean load since it was first seen",
    [METRIC_ENGINE_BUSY] = "its load on this engine",
    [METRIC_MEMORY_RESIDENT] = "its memory of this kind",
    [METRIC_CPU] = "its use of the CPU; 100% is one core",
    [METRIC_POWER] = "its share of the GPU's power above idle",
    [METRIC_ENERGY] = "that share, added up since it was first seen",
    [METRIC_COMMAND_LINE] = "its command line; Enter shows all of it"};

static const char *const HOST_MEANINGS[HOST_COLUMN_COUNT] = {
    [HOST_NAME] = "the host, or the user or job of a group",
    [HOST_STATE] = "whether its samples arrive",
    [HOST_FREE] = "how many of its GPUs nobody holds",
    [HOST_MAP] = "a sign for each GPU",
    [HOST_HELD] = "how many GPUs the group holds",
    [HOST_IDLE] = "how many are held without work",
    [HOST_SHARED] = "how many another group holds too",
    [HOST_MODEL] = "the kind of GPU",
    [HOST_LOAD] = "the mean load of the GPUs",
    [HOST_MEMORY] = "the GPUs' memory that is in use",
    [HOST_POWER] = "the mean since the last sample",
    [HOST_ENERGY] = "since monitoring began; 3,600 kJ is 1 kWh",
    [HOST_USERS] = "who holds the GPUs",
    [HOST_JOBS] = "their Slurm jobs",
    [HOST_HOSTS] = "where the group runs"};

static void explain_host_columns(struct panel *panel, const struct host_rows *rows)
{
    panel_add_text(panel, NULL, "Columns", STYLE_LABEL);
    for (enum host_column column = 0; column < HOST_COLUMN_COUNT; column++) {
        if (host_rows_have_column(rows, column))
            panel_add_text(panel, arena_copy(panel->arena, host_rows_title(rows, column)),
                           HOST_MEANINGS[column], STYLE_PLAIN);
    }
}

static void explain_process_columns(struct panel *panel, const struct view *view)
{
    panel_add_text(panel, NULL, "Columns of processes", STYLE_LABEL);
    ARRAY_EACH(const struct client_column, column, &view->columns) {
        const char *text = PROCESS_MEANINGS[column->id.metric];
        const char *word = words_explain(column->id.label);
        panel_add_text(panel, column->title,
                       word ? arena_format(panel->arena, "%s: %s", text, word) : text, STYLE_PLAIN);
    }
}

/* Once for each word, among the lines from `first` on. One that is unknown is said to be. */
static void explain_word(struct panel *panel, size_t first, const char *word, enum metric metric)
{
    for (size_t i = first; i < panel->lines.count; i++) {
        if (text_equal(panel->lines.items[i].keys, word))
            return;
    }
    const char *text = words_explain(word);
    if (!text)
        text = arena_format(panel->arena, "the driver's own word, under %s",
                            metric_info(metric)->title);
    if (first == panel->lines.count)
        panel_add_text(panel, NULL, "The driver's words", STYLE_LABEL);
    panel_add_text(panel, arena_copy(panel->arena, word), text, STYLE_PLAIN);
}

static void explain_words(struct panel *panel, size_t first, const char *list, enum metric metric)
{
    char *cursor = list ? arena_copy(panel->arena, list) : NULL;
    for (const char *word; cursor && (word = text_next(&cursor, ' '));) {
        if (*word)
            explain_word(panel, first, word, metric);
    }
}

static void explain_labels(struct panel *panel, const struct view *view,
                           const struct erg_values *values)
{
    size_t first = panel->lines.count;
    ARRAY_EACH(const struct erg_value, value, &values->list) {
        if (value->label)
            explain_word(panel, first, value->label, value->metric);
        if (value->metric == METRIC_THROTTLE || value->metric == METRIC_WARNINGS)
            explain_words(panel, first, value->text, value->metric);
    }
    /* A chart names the last reason for a while after it has passed. */
    for (size_t i = 0; !view->client.identity && i < view->history.reasons.count; i++)
        explain_words(panel, first, view->history.reasons.items[i], METRIC_THROTTLE);
}

static void explain_device_columns(struct panel *panel, const struct erg_snapshot *snapshot)
{
    panel_add_text(panel, NULL, "Columns of devices", STYLE_LABEL);
    for (enum device_column column = 0; column < DEVICE_COLUMN_COUNT; column++)
        panel_add_text(panel, DEVICE_COLUMNS[column].title, DEVICE_MEANINGS[column], STYLE_PLAIN);
    size_t first = panel->lines.count;
    for (size_t i = 0; snapshot && i < snapshot->devices.count; i++) {
        const char *sensor = device_named_sensor(&snapshot->devices.items[i]);
        if (sensor)
            explain_word(panel, first, sensor, METRIC_TEMPERATURE);
    }
}

static void explain_bands(struct panel *panel)
{
    panel_add_text(panel, NULL, "Bands of power, which add up to the GPU's", STYLE_LABEL);
    panel_add_text(panel, "others", "processes or users that have no band of their own",
                   STYLE_PLAIN);
    panel_add_text(panel, "unattributed", "work of no known process", STYLE_PLAIN);
    panel_add_text(panel, "idle", "what the GPU would draw with no work", STYLE_PLAIN);
}

void glossary_fill_panel(struct panel *panel, const struct view *view)
{
    if (view_shows_hosts(view)) {
        explain_host_columns(panel, &view->fleet->rows);
        return;
    }
    const struct erg_device *device = view_device(view);
    if (view->client.identity) {
        explain_labels(panel, view, &view->client.values);
        return;
    }
    if (device) {
        explain_labels(panel, view, &device->values);
    } else {
        explain_device_columns(panel, view->shown);
    }
    if (device && !device_is_accelerator(device))
        return;
    explain_process_columns(panel, view);
    explain_bands(panel);
}
