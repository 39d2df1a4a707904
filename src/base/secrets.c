#include "base/secrets.h"

#include <string.h>
#include <strings.h>

#include "base/secret_names.h"

#define MASK "***"
#define BLANKS " \t\r\n"
#define QUOTES "'\""
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* These keep the time linear for any text. */
enum {
    MOST_CLOSERS = 8,
    MOST_KEYS = 256,
    LONGEST_AUTHORITY = 2048
};

enum {
    KEY_PREFIX_LENGTH = 3,
    SHORTEST_RANDOM_PART = 12
};

static const char NAME_CHARACTERS[] = LOWER UPPER DIGITS "_-.";
static const char AFTER_BEARER_IN_PROSE[] = "of and or is was has had will to in on for who";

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

static struct span whole(const char *text)
{
    return (struct span){text, strchr(text, '\0')};
}

static size_t length_of(struct span span)
{
    return span.start ? (size_t)(span.end - span.start) : 0;
}

/* Whatever its case. */
static bool is_among(const char *list, struct span word)
{
    for (size_t length; (length = strcspn(list, " ")); list += length + (list[length] == ' ')) {
        if (length == length_of(word) && strncasecmp(list, word.start, length) == 0)
            return true;
    }
    return false;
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

/* A long run of letters and digits, such as no word or plain name has. */
static bool has_random_part(struct span word)
{
    for (const char *at = word.start; at < word.end; at++) {
        size_t length = strspn(at, LOWER UPPER DIGITS);
        if (length >= SHORTEST_RANDOM_PART && strspn(at, LOWER) < length)
            return true;
        at += length;
    }
    return false;
}

/* A file or a command may follow an option's key as well as another key may. */
static bool is_another_key(struct span first, struct span word)
{
    size_t length = length_of(word);
    const char *plain_end = word.start + strspn(word.start, LOWER UPPER DIGITS "_-+");
    if (text_after(word.start, "eyJ")) /* a JWT, which has dots */
        return true;
    if (!length || *word.start == '-' || plain_end + strspn(plain_end, "=") < word.end)
        return false;
    bool begins_alike = length_of(first) >= KEY_PREFIX_LENGTH &&
                        strncmp(first.start, word.start, KEY_PREFIX_LENGTH) == 0;
    bool is_shaped_alike = length == length_of(first) && *first.start != *MASK &&
                           strspn(word.start, UPPER DIGITS "_-") >= length;
    return begins_alike || is_shaped_alike || text_after(word.start, "sk-") ||
           has_random_part(word);
}

static struct span with_further_keys(struct span first)
{
    struct span all = first;
    for (const char *word; (word = skip_blanks(all.end)) > all.end;) {
        struct span next = {word, find_word_end(word, "")};
        if (!is_another_key(first, next))
            break;
        all.end = next.end;
    }
    return all;
}

/* An option, unless it only switches a secret off or asks for it; or a setting, as aws takes it. */
static bool takes_next_word(struct span before, struct span name)
{
    if (*name.start == '-')
        return !text_after(name.start, "--no-") && !text_after(name.start, "--no_") &&
               !text_after(name.start, "--ask-");
    return is_among("set setenv", before) ||
           is_among("aws_secret_access_key aws_session_token aws_access_key_id", name);
}

/* In `a=1,token=x,b=2`, where the next setting begins. A value with settings of its own has none.
 */
static const char *find_item_end(const char *value)
{
    const char *sign = value + strcspn(value, BLANKS QUOTES "=&"), *name = sign;
    while (name > value && is_one_of(NAME_CHARACTERS, name[-1]))
        name--;
    bool is_setting = *sign == '=' && name < sign && !ends_word(sign + 1) && sign[1] != '=';
    return is_setting && name > value && name[-1] == ',' ? name - 1 : NULL;
}

/* Of NAME=VALUE. */
static struct span find_assigned(const char *text, struct span name, enum form form,
                                 enum secret_kind kind)
{
    const char *at = name.end + 1;
    const char *lead = name.start > text ? name.start - 1 : " ";
    /* A password may have a comma, so it must be plain that it is in a list. */
    bool may_be_listed = *lead == ',' || (kind == SECRET_KEY && *name.start != '-');
    const char *item_end = may_be_listed ? find_item_end(at) : NULL;
    if (item_end)
        return (struct span){at, item_end};
    if (name.start == text && form == FORM_ARGUMENT)
        return whole(at);
    return find_value(skip_scheme(at), is_one_of("?&", *lead) ? "&" : "",
                      form == FORM_JOINED && kind == SECRET_PHRASE);
}

/* Of NAME: VALUE, "NAME": "VALUE" and NAME VALUE. */
static struct span find_set_apart(struct span before, struct span name, bool may_have_blanks)
{
    const char *sign = skip_blanks(name.end + strspn(name.end, QUOTES "\\]"));
    if (*sign == ':' || *sign == '=')
        return find_value(skip_scheme(skip_blanks(sign + 1)), "", may_have_blanks);
    if (!is_one_of(BLANKS, sign[-1]) || is_option(sign) || is_one_of(";&|<>", *sign))
        return (struct span){0};
    bool is_bearer = is_among("bearer", name);
    if (!is_bearer && !takes_next_word(before, name))
        return (struct span){0};
    struct span value = find_value(skip_scheme(sign), "", may_have_blanks);
    if (is_bearer && is_among(AFTER_BEARER_IN_PROSE, value))
        return (struct span){0};
    return *name.start == '-' ? with_further_keys(value) : value;
}

/* What signs a URL is as good as a key, until it expires. */
static bool is_url_signature(const char *text, struct span name)
{
    return name.start > text && is_one_of("?&", name.start[-1]) && *name.end == '=' &&
           is_among("sig signature x-amz-signature x-goog-signature oauth_signature", name);
}

/* As in --use_auth_token True. A person may choose such a password. */
static bool is_switch_value(enum secret_kind kind, struct span value)
{
    return kind == SECRET_KEY && value.start && is_among("true false none", value);
}

static struct span find_named_secret(const char *text, struct span before, struct span name,
                                     enum form form)
{
    enum secret_kind kind =
        is_url_signature(text, name) ? SECRET_KEY : secret_kind_of(name.start, length_of(name));
    if (!kind)
        return (struct span){0};
    struct span value =
        *name.end == '='
            ? find_assigned(text, name, form, kind)
            : find_set_apart(before, name, form == FORM_JOINED && kind == SECRET_PHRASE);
    return is_switch_value(kind, value) ? (struct span){0} : value;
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
    if (!colon || *at == '[' || colon + 1 + strspn(colon + 1, DIGITS) == host_end)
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

/* Go's drivers take user:password@tcp(host)/db, which has no scheme. `at` follows the user. */
static struct span find_dsn_secret(const char *at)
{
    for (const char *end = *at == ':' ? find_in_authority(at, BLANKS) : at; --end > at;) {
        if (text_after(end, "@tcp(") || text_after(end, "@unix(") || text_after(end, "@/"))
            return (struct span){at + 1, end};
    }
    return (struct span){0};
}

static struct span find_secret(const char *text, struct span before, struct span name,
                               enum form form)
{
    const char *authority = text_after(name.end, "://");
    if (authority)
        return find_url_secret(name.start, authority);
    struct span secret = find_named_secret(text, before, name, form);
    return secret.start ? secret : find_dsn_secret(name.end);
}

static void add_masked(struct buffer *out, const char *text, enum form form)
{
    const char *copied = text;
    struct span before = {0};
    for (const char *at = text; *(at += strcspn(at, NAME_CHARACTERS));) {
        struct span name = {at, at + strspn(at, NAME_CHARACTERS)};
        struct span secret = find_secret(text, before, name, form);
        before = name;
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

static bool is_name(const char *word)
{
    return !word[strspn(word, NAME_CHARACTERS)];
}

static bool is_secret_value(const char *const *words, size_t place)
{
    const char *name = place ? words[place - 1] : "", *word = words[place];
    enum secret_kind kind = is_name(name) ? secret_kind_of(name, strlen(name)) : SECRET_NONE;
    return kind && *word && !is_option(word) && !is_switch_value(kind, whole(word)) &&
           takes_next_word(whole(place > 1 ? words[place - 2] : ""), whole(name));
}

static bool is_further_key(const char *const *words, size_t place)
{
    size_t first = place;
    while (first && place - first < MOST_KEYS && *words[first - 1] != '-')
        first--;
    bool is_key = first < place && is_secret_value(words, first);
    for (size_t i = first + 1; is_key && i <= place; i++)
        is_key = is_another_key(whole(words[first]), whole(words[i]));
    return is_key;
}

void secrets_add_masked_word(struct buffer *out, const char *const *words, size_t place)
{
    const char *before = place ? words[place - 1] : "";
    bool is_script = *before == '-' && !text_after(before, "--") && is_name(before) &&
                     before[strlen(before) - 1] == 'c';
    if (is_secret_value(words, place) || is_further_key(words, place))
        buffer_add(out, MASK);
    else
        add_masked(out, words[place], is_script ? FORM_SCRIPT : FORM_ARGUMENT);
}
