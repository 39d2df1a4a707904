#include "util/secrets.h"

#include <string.h>
#include <strings.h>

#include "util/secret_names.h"

#define MASK "***"
#define BLANKS " \t\r\n"
#define QUOTES "'\""

/* These keep the time linear for any text. */
enum {
    MOST_CLOSERS = 8,
    LONGEST_AUTHORITY = 2048
};

static const char NAME_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

/* How the blanks of a text are to be taken. */
enum form {
    FORM_ARGUMENT, /* a value that its first name is given runs to the end */
    FORM_SCRIPT,   /* a value with a blank is in quotes */
    FORM_JOINED    /* nothing tells a blank in a value from one between arguments */
};

struct span {
    const char *start; /* NULL for none */
    const char *end;
};

static bool is_one_of(const char *set, char c)
{
    return c && strchr(set, c);
}

static const char *skip_blanks(const char *text)
{
    while (is_one_of(BLANKS, *text) || text_after(text, "\\\n"))
        text++;
    return text;
}

/* A value may itself begin with a dash. */
static bool is_option(const char *word)
{
    return text_after(word, "--") || (*word == '-' && strcspn(word, BLANKS) <= 2);
}

static bool ends_word(const char *at)
{
    const char *rest = at;
    while (rest < at + MOST_CLOSERS && is_one_of(QUOTES ";)", *rest))
        rest++;
    return !*rest || is_one_of(BLANKS, *rest);
}

/* At its closing quote, which the shell's 'a'\''b' has only at the very end. */
static const char *find_quoted_end(const char *at, char quote)
{
    for (; *at; at++) {
        if (*at == '\\' && at[1] && quote == '"')
            at++;
        else if (*at == quote && (ends_word(at) || is_one_of(",}]&|", at[1])))
            break;
    }
    return at;
}

static const char *find_word_end(const char *at, const char *stops)
{
    while (!ends_word(at) && !is_one_of(stops, *at))
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

/* Each word that follows may be more of a password, up to an option, a variable or a command. */
static const char *find_phrase_end(const char *end)
{
    for (const char *word; (word = skip_blanks(end)) > end;) {
        size_t length = strcspn(word, BLANKS "=");
        if (!length || is_one_of("-;&|<>", *word) || word[length] == '=')
            break;
        end = word + length;
    }
    return end;
}

static struct span find_value(const char *at, const char *stops, bool may_have_blanks)
{
    if (*at == '\\' && is_one_of(QUOTES, at[1])) {
        const char *end = strstr(at + 2, (char[]){'\\', at[1], '\0'});
        return (struct span){at + 2, end ? end : strchr(at, '\0')};
    }
    if (is_one_of(QUOTES, *at))
        return (struct span){at + 1, find_quoted_end(at + 1, *at)};
    const char *end = find_word_end(at, stops);
    return (struct span){at, may_have_blanks && end > at ? find_phrase_end(end) : end};
}

static const char *skip_scheme(const char *at)
{
    static const char *const schemes[] = {"Bearer ", "Basic ", "Token ", "ApiKey ", "Key ", NULL};
    for (const char *const *scheme = schemes; *scheme; scheme++) {
        if (strncasecmp(at, *scheme, strlen(*scheme)) == 0)
            return skip_blanks(at + strlen(*scheme));
    }
    return at;
}

/* Of NAME=VALUE, NAME: VALUE, "NAME": "VALUE" and -NAME VALUE. */
static struct span find_named_secret(const char *text, struct span name, enum form form)
{
    enum secret_kind kind = secret_kind_of(name.start, (size_t)(name.end - name.start));
    if (!kind)
        return (struct span){0};
    const char *sign = skip_blanks(name.end + strspn(name.end, QUOTES "\\]"));
    if (*name.end == '=' && name.start == text && form == FORM_ARGUMENT)
        return (struct span){sign + 1, strchr(sign, '\0')};
    bool may_have_blanks = form == FORM_JOINED && kind == SECRET_PHRASE;
    bool is_in_query = name.start > text && is_one_of("?&", name.start[-1]);
    if (*name.end == '=')
        return find_value(skip_scheme(sign + 1), is_in_query ? "&" : "", may_have_blanks);
    if (*sign == ':' || *sign == '=')
        return find_value(skip_scheme(skip_blanks(sign + 1)), "", may_have_blanks);
    bool takes_next_word = *name.start == '-' || strncasecmp(name.start, "Bearer ", 7) == 0;
    if (!takes_next_word || !is_one_of(BLANKS, sign[-1]) || is_option(sign) ||
        is_one_of(";&|<>", *sign))
        return (struct span){0};
    return find_value(skip_scheme(sign), "", may_have_blanks);
}

static const char *find_in_authority(const char *at, const char *stops)
{
    const char *end = at;
    while (*end && end < at + LONGEST_AUTHORITY && !strchr(stops, *end))
        end++;
    return end;
}

/* The @ that ends the user and the password; else NULL. */
static const char *find_user_end(const char *at, const char *colon, const char *host_end)
{
    for (const char *end = host_end; end-- > at;) {
        if (*end == '@')
            return end;
    }
    /* What is no port is a password, with a slash that nobody has escaped. */
    if (!colon || *at == '[' || colon + 1 + strspn(colon + 1, "0123456789") == host_end)
        return NULL;
    const char *end = find_in_authority(host_end, BLANKS "@");
    return *end == '@' ? end : NULL;
}

/* `at` follows "://". A user without a password is a token, where the web is concerned. */
static struct span find_url_secret(const char *scheme, const char *at)
{
    const char *host_end = find_in_authority(at, BLANKS "/");
    const char *colon = memchr(at, ':', (size_t)(host_end - at));
    const char *end = find_user_end(at, colon, host_end);
    if (end && colon && colon < end)
        return (struct span){colon + 1, end};
    return (struct span){end && text_after(scheme, "http") ? at : NULL, end};
}

static void add_masked(struct buffer *out, const char *text, enum form form)
{
    const char *copied = text;
    for (const char *at = text; *(at += strcspn(at, NAME_CHARACTERS));) {
        struct span name = {at, at + strspn(at, NAME_CHARACTERS)};
        const char *authority = text_after(name.end, "://");
        struct span secret =
            authority ? find_url_secret(at, authority) : find_named_secret(text, name, form);
        at = name.end;
        if (!secret.start || secret.start == secret.end)
            continue;
        buffer_add_bytes(out, copied, (size_t)(secret.start - copied));
        buffer_add(out, MASK);
        at = copied = secret.end;
    }
    buffer_add(out, copied);
}

void secrets_add_masked_line(struct buffer *out, const char *line)
{
    add_masked(out, line, FORM_JOINED);
}

void secrets_add_masked_word(struct buffer *out, const char *before, const char *word)
{
    size_t length = strlen(before);
    bool follows_option = *before == '-' && strspn(before, NAME_CHARACTERS) == length;
    bool is_script = follows_option && before[1] != '-' && before[length - 1] == 'c';
    if (follows_option && *word && !is_option(word) && secret_kind_of(before, length))
        buffer_add(out, MASK);
    else
        add_masked(out, word, is_script ? FORM_SCRIPT : FORM_ARGUMENT);
}
