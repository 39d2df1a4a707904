#include "cli/tui/state/preferences.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/files/out_file.h"
#include "base/os/destination.h"
#include "base/output.h"

enum {
    LONGEST_FILE_BYTES = 4096
};

static const char *const FOCUS_NAMES[FOCUS_COUNT] = {"all", "clients", "charts", "details"};
static const char *const ORDER_NAMES[] = {"ascending", "descending"};
static const char *const IDLE_NAMES[] = {"hide", "show"};
static const char GROUP_SIZE_KEY[] = "clients";
static const struct preferences DEFAULTS = {.sort = {METRIC_BUSY, ""}, .is_descending = true};

bool column_id_equal(const struct column_id *a, const struct column_id *b)
{
    return a->metric == b->metric && text_equal(a->label, b->label);
}

bool preferences_equal(const struct preferences *a, const struct preferences *b)
{
    return column_id_equal(&a->sort, &b->sort) && a->is_descending == b->is_descending &&
           a->shows_idle == b->shows_idle && a->grouping == b->grouping && a->focus == b->focus &&
           a->shows_tree == b->shows_tree;
}

/* The specification says to pass over a relative XDG_CONFIG_HOME. */
static bool find_file(struct file_path *path)
{
    const char *base = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (base && *base == '/')
        return text_format(path->text, sizeof path->text, "%s/ergtop/view.conf", base);
    return home && *home &&
           text_format(path->text, sizeof path->text, "%s/.config/ergtop/view.conf", home);
}

/* Gives the word's place among the names. An unknown word clears *is_valid. */
static int choose(const char *word, const char *const *names, int count, bool *is_valid)
{
    for (int i = 0; i < count; i++) {
        if (strcasecmp(word, names[i]) == 0)
            return i;
    }
    *is_valid = false;
    return 0;
}

static bool parse_column(char *text, struct column_id *column)
{
    const char *key = text_next(&text, '.');
    *column = (struct column_id){key ? metric_find(key) : METRIC_COUNT, ""};
    text_copy(column->label, sizeof column->label, text ? text : "");
    return column->metric != METRIC_COUNT || text_equal(key, GROUP_SIZE_KEY);
}

/* Keys that it does not know are a later release's. */
static bool parse_setting(const char *key, char *value, struct preferences *preferences)
{
    bool is_valid = true;
    if (strcasecmp(key, "format") == 0)
        is_valid = text_equal(value, "1");
    else if (strcasecmp(key, "sort") == 0)
        is_valid = parse_column(value, &preferences->sort);
    else if (strcasecmp(key, "order") == 0)
        preferences->is_descending = choose(value, ORDER_NAMES, 2, &is_valid);
    else if (strcasecmp(key, "idle") == 0)
        preferences->shows_idle = choose(value, IDLE_NAMES, 2, &is_valid);
    else if (strcasecmp(key, "tree") == 0)
        preferences->shows_tree = choose(value, IDLE_NAMES, 2, &is_valid);
    else if (strcasecmp(key, "group") == 0)
        preferences->grouping = choose(value, GROUPING_NAMES, GROUPING_COUNT, &is_valid);
    else if (strcasecmp(key, "show") == 0)
        preferences->focus = choose(value, FOCUS_NAMES, FOCUS_COUNT, &is_valid);
    return is_valid;
}

static char *trim(char *text)
{
    text_trim_end(text);
    return text + (text_skip_blanks(text) - text);
}

static bool parse_line(char *line, struct preferences *preferences)
{
    line[strcspn(line, "#")] = '\0';
    char *equals = strchr(line, '=');
    if (!equals)
        return !*trim(line);
    *equals = '\0';
    return parse_setting(trim(line), trim(equals + 1), preferences);
}

/* Gives what is wrong with the file, or an empty text. A missing file changes nothing. */
static struct short_text read_file(const char *path, struct preferences *preferences)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return short_text("%s", errno == ENOENT || errno == ENOTDIR ? "" : strerror(errno));
    char text[LONGEST_FILE_BYTES + 2] = "";
    size_t length = fread(text, 1, LONGEST_FILE_BYTES + 1, file);
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error)
        return short_text("%s", strerror(error));
    if (length > LONGEST_FILE_BYTES)
        return short_text("it is longer than %d bytes", LONGEST_FILE_BYTES);
    if (strlen(text) < length)
        return short_text("it is not text in UTF-8");
    char *cursor = text + (text_after(text, "\xEF\xBB\xBF") ? 3 : 0), *line;
    for (int number = 1; (line = text_next(&cursor, '\n')); number++) {
        if (!parse_line(line, preferences))
            return short_text("line %d is no setting that this ergtop knows", number);
    }
    return (struct short_text){""};
}

struct preferences preferences_load(struct buffer *message)
{
    struct preferences preferences = DEFAULTS;
    struct file_path path;
    if (!find_file(&path))
        return DEFAULTS;
    struct short_text fault = read_file(path.text, &preferences);
    if (!*fault.text)
        return preferences;
    buffer_format(message, "Using the defaults, as view.conf is damaged: %s (%s)", fault.text,
                  path.text);
    return DEFAULTS;
}

static void make_folders(struct file_path path)
{
    for (char *slash = path.text; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        destination_make_folder(path.text, 0700);
    }
}

static void set_aside_if_damaged(const struct file_path *path)
{
    struct file_path old;
    struct short_text fault = read_file(path->text, &(struct preferences){0});
    if (*fault.text && text_format(old.text, sizeof old.text, "%s.old", path->text))
        rename(path->text, old.text);
}

void preferences_save(const struct preferences *preferences)
{
    struct file_path path;
    if (!find_file(&path))
        return;
    make_folders(path);
    set_aside_if_damaged(&path);
    const struct column_id *sort = &preferences->sort;
    struct buffer text = {0};
    buffer_format(&text,
                  "format = 1\nsort = %s%s%.*s\norder = %s\ngroup = %s\nidle = %s\nshow = %s\n",
                  sort->metric == METRIC_COUNT ? GROUP_SIZE_KEY : metric_info(sort->metric)->key,
                  *sort->label ? "." : "", (int)strcspn(sort->label, "\n"), sort->label,
                  ORDER_NAMES[preferences->is_descending], GROUPING_NAMES[preferences->grouping],
                  IDLE_NAMES[preferences->shows_idle], FOCUS_NAMES[preferences->focus]);
    buffer_add(&text, preferences->shows_tree ? "tree = show\n" : "");
    int error = out_file_save(path.text, &text);
    if (error)
        print_error("cannot save the view's choices in '%s': %s", path.text, strerror(-error));
    buffer_release(&text);
}
