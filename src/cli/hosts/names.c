#include "cli/hosts/names.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/output.h"
#include "base/parse.h"
#include "cli/option_table.h"
#include "formats/read/text_input.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MOST_NAME_BYTES = 255,
    MOST_RANGE_DIGITS = 9,
    MOST_SLOTS = 512,
    MOST_EXPANSIONS = 1 << 20 /* a file of PBS repeats each host for each of its cores */
};

struct naming {
    struct fleet *fleet;
    const char *path; /* of the file that is being read, or NULL */
    uint64_t line;
    bool is_in_variables; /* a section of an Ansible inventory that names no host */
    int expansions;
};

static bool refuse(const struct naming *naming, const char *word, const char *fault)
{
    if (naming->path)
        print_error("line %" PRIu64 " of the file of hosts '%s': '%.60s' %s", naming->line,
                    naming->path, word, fault);
    else
        print_error("option '--host': '%.60s' %s", word, fault);
    return false;
}

static bool consists_of(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

static bool is_address(const char *word)
{
    return strchr(word, ':') != strrchr(word, ':') ||
           (strchr(word, '.') && consists_of(word, DIGITS "."));
}

/* Gives NULL for a name that will do. To ssh, a bare number is an address. */
static const char *find_fault(const char *name)
{
    const char *host = strrchr(name, '@') ? strrchr(name, '@') + 1 : name;
    if (*name == '-' || *host == '-')
        return "is no host's name, as it begins with a dash";
    if (strchr(host, ':') && !is_address(host))
        return "has a port, which belongs in ~/.ssh/config";
    if (*name == '@' || consists_of(host, DIGITS) || !consists_of(name, LETTERS DIGITS "._-@:"))
        return "is no host's name";
    return NULL;
}

static bool add_name(struct naming *naming, const char *name)
{
    const char *fault = find_fault(name);
    if (fault)
        return refuse(naming, name, fault);
    if (!fleet_host(naming->fleet, name))
        return refuse(naming, name, strerror(ENOMEM));
    if (naming->fleet->hosts.count > MOST_NAMED_HOSTS || ++naming->expansions > MOST_EXPANSIONS)
        return refuse(naming, name,
                      TEXT("is past the limit of %d hosts; use --prometheus", MOST_NAMED_HOSTS));
    return true;
}

struct range {
    uint64_t first;
    uint64_t last;
    int width; /* to which zeros pad its numbers */
};

static bool scan_number(const char **cursor, uint64_t *number)
{
    size_t length = strspn(*cursor, DIGITS);
    return length && length <= MOST_RANGE_DIGITS && scan_u64(cursor, number);
}

/* "7", "01-32", or "01:32" as Ansible has it. Leaves the cursor at the comma or the bracket. */
static bool scan_range(const char **cursor, struct range *range)
{
    *cursor = text_skip_blanks(*cursor);
    range->width = (int)strspn(*cursor, DIGITS);
    if (!scan_number(cursor, &range->first))
        return false;
    range->last = range->first;
    if (**cursor == '-' || **cursor == ':') {
        ++*cursor;
        if (!scan_number(cursor, &range->last))
            return false;
    }
    return range->first <= range->last && (**cursor == ',' || **cursor == ']');
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each bracket of a short text */
static bool expand(struct naming *naming, const char *pattern)
{
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    if (!open)
        return add_name(naming, pattern);
    for (const char *cursor = open; cursor != close;) {
        struct range range;
        cursor++;
        if (!close || !scan_range(&cursor, &range))
            return refuse(naming, pattern, "has no range such as gpu[01-32] or gpu[1,4-6]");
        for (uint64_t number = range.first; number <= range.last; number++) {
            if (!expand(naming, TEXT("%.*s%0*" PRIu64 "%s", (int)(open - pattern), pattern,
                                     range.width, number, close + 1)))
                return false;
        }
    }
    return true;
}

static bool add_pattern(struct naming *naming, const char *pattern)
{
    if (strlen(pattern) > MOST_NAME_BYTES)
        return refuse(naming, pattern, TEXT("is longer than %d bytes", MOST_NAME_BYTES));
    return expand(naming, pattern);
}

/* Cuts the next word off in place. Nothing parts words within brackets. NULL at the end. */
static char *next_word(char **cursor, const char *separators)
{
    char *word = *cursor + strspn(*cursor, separators), *end = word;
    for (bool is_in_brackets = false; *end && (is_in_brackets || !strchr(separators, *end)); end++)
        is_in_brackets = *end == '[' || (is_in_brackets && *end != ']');
    *cursor = end + (*end != '\0');
    *end = '\0';
    return *word ? word : NULL;
}

/* As in MPICH's "gpu01:4". A larger number may be a port, and so another machine. */
static void drop_slots(char *word)
{
    char *colon = strchr(word, ':');
    uint64_t slots;
    if (colon && parse_u64(colon + 1, &slots) && slots <= MOST_SLOTS)
        *colon = '\0';
}

static bool add_line(struct naming *naming, char *line)
{
    static const char separators[] = " \t,;\"'\xC2\xA0";
    line[strcspn(line, "#")] = '\0';
    line += strspn(line, " \t");
    /* A section's title, unlike "[1-4]gpu", ends with its bracket. */
    if (*line == '[' && strcspn(line, "]") + 1 >= strcspn(line, " \t;")) {
        naming->is_in_variables = strstr(line, ":vars]") || strstr(line, ":children]");
        return true;
    }
    if (naming->is_in_variables || *line == ';')
        return true;
    line += text_after(line, "- ") ? 1 : 0;
    char *first = next_word(&line, separators);
    if (!first)
        return true;
    drop_slots(first);
    if (!add_pattern(naming, first))
        return false;
    /* From a setting such as slots=4 on, the line is about its host. */
    for (char *word; (word = next_word(&line, separators)) && !strchr(word, '=');) {
        /* In /etc/hosts, the names after an address are those of the same machine. */
        if (is_address(first) && !is_address(word))
            break;
        drop_slots(word);
        if (!add_pattern(naming, word))
            return false;
    }
    return true;
}

static bool add_file(struct naming *naming, const char *path)
{
    struct text_input input;
    bool is_fine = text_input_open(&input, text_equal(path, "-") ? "/dev/stdin" : path);
    naming->path = path;
    naming->is_in_variables = false;
    if (is_fine)
        text_input_peek(&input);
    size_t length;
    for (char *line; is_fine && (line = text_input_next(&input, &length));) {
        naming->line = input.place.number;
        is_fine = strlen(line) == length ? add_line(naming, line)
                                         : refuse(naming, line, "is not UTF-8; save it as that");
    }
    if (input.error)
        print_error("cannot read the file of hosts '%s': %s", path, strerror(input.error));
    is_fine &= !input.error;
    naming->path = NULL;
    text_input_close(&input);
    return is_fine;
}

/* In a list only a slash tells a file, as logs are often named after their hosts. */
static bool add_value(struct naming *naming, char *value)
{
    struct stat status;
    if (text_equal(value, "-") || (stat(value, &status) == 0 && !S_ISDIR(status.st_mode)))
        return add_file(naming, value);
    for (char *word; (word = next_word(&value, ", \t\r\n"));) {
        if (!(strchr(word, '/') ? add_file(naming, word) : add_pattern(naming, word)))
            return false;
    }
    return true;
}

int host_names_add(struct fleet *fleet, const char *values)
{
    struct naming naming = {.fleet = fleet};
    char *cursor = arena_copy(&fleet->arena, values);
    if (!cursor)
        return FAIL_WITH("%s", strerror(ENOMEM));
    for (char *value; (value = text_next(&cursor, OPTION_VALUES_SEPARATOR));) {
        if (!add_value(&naming, value))
            return EXIT_USAGE;
    }
    return fleet->hosts.count ? EXIT_SUCCESS
                              : REFUSE_WITH("option '--host': '%s' names no host", values);
}
