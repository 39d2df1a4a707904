#include "base/secret_names.h"

#include <string.h>

#include "base/text.h"

enum {
    LONGEST_PART = 31
};

/* These count at the end of any part of a name, as in PGPASSWORD. */
static const char PHRASES[] = "password passwords passwd passphrase";
static const char KEYS[] =
    "secret secrets credential credentials creds authorization apikey apitoken secretkey "
    "masterauth";
/* Models have tokens and keys too. So these count only at the end of the name... */
static const char LAST_WORDS[] = "key token pass pwd pw pat auth bearer cookie jwt";
/* ...and not after one of these. */
static const char HARMLESS_BEFORE[] =
    "bos eos eot pad unk sep cls mask stop start end special image first last next new max min num "
    "per no sort group cache text json label input output prompt metric partition forward backward "
    "single multi one two hot mon by com low high band all sub ask";
/* After one of these, they count anywhere, and in the plural. */
static const char OWNERS[] = "api access auth private license hf hub github wandb openai";
/* The name is of something about a secret. */
static const char ABOUT[] = "file path dir stdin env name type length";

struct part {
    char text[LONGEST_PART + 1];
};

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

/* The next run of letters, in lower case. A capital after a small letter begins another. */
static bool take_part(const char **cursor, const char *end, struct part *part)
{
    const char *at = *cursor;
    while (at < end && !is_lower(*at) && !is_upper(*at))
        at++;
    const char *start = at;
    while (at < end && (is_lower(*at) || (is_upper(*at) && (at == start || is_upper(at[-1])))))
        at++;
    *cursor = at;
    *part = (struct part){""};
    if (at - start > LONGEST_PART)
        start = at - LONGEST_PART;
    for (char *letter = part->text; start < at; start++)
        *letter++ = (char)(*start | ' ');
    return *part->text;
}

static bool ends_in_one_of(const char *list, const char *part)
{
    for (; *part; part++) {
        if (text_lists(list, ' ', part))
            return true;
    }
    return false;
}

static bool is_key_after(const char *before, const char *part)
{
    return ends_in_one_of(KEYS, part) ||
           (text_lists(OWNERS, ' ', before) && text_lists("key keys token tokens", ' ', part));
}

static enum secret_kind kind_of_word(const char *before, const char *word)
{
    if (!text_lists(LAST_WORDS, ' ', word) || text_lists(HARMLESS_BEFORE, ' ', before))
        return SECRET_NONE;
    return text_lists("pass pwd pw", ' ', word) ? SECRET_PHRASE : SECRET_KEY;
}

static enum secret_kind kind_of_last(const char *before, const char *last)
{
    /* As in MYTOKEN and SSHPASS. */
    for (size_t length = 1; length < strlen(last); length++) {
        struct part start;
        text_copy(start.text, length + 1, last);
        if (text_lists("key token pass", ' ', last + length))
            return kind_of_word(start.text, last + length);
    }
    return kind_of_word(before, last);
}

/* ffmpeg's option, and the shell's working directory. */
static bool is_known_harmless(const char *name, size_t length)
{
    return (length == strlen("-pass") && text_after(name, "-pass")) ||
           (length == strlen("PWD") && text_after(name, "PWD"));
}

enum secret_kind secret_kind_of(const char *name, size_t length)
{
    struct part before = {""}, last = {""}, next;
    enum secret_kind kind = SECRET_NONE;
    for (const char *cursor = name; take_part(&cursor, name + length, &next);) {
        before = last;
        last = next;
        if (ends_in_one_of(PHRASES, last.text))
            kind = SECRET_PHRASE;
        else if (!kind && is_key_after(before.text, last.text))
            kind = SECRET_KEY;
    }
    if (text_lists(ABOUT, ' ', last.text) || is_known_harmless(name, length))
        return SECRET_NONE;
    return kind ? kind : kind_of_last(before.text, last.text);
}
