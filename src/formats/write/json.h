/* A JSON writer. The library has its own because jansson and json-c clash in a host program. */
#pragma once

#include "base/buffer.h"

/* Any bytes make a valid string: what is not UTF-8 becomes U+FFFD, and controls are escaped. */
void json_text(struct buffer *out, const char *text);
void json_text_part(struct buffer *out, const char *text, size_t length);

/* Writes the comma that a further element or member needs, if it does. */
void json_separate(struct buffer *out);

/* Begins a member; its value must follow. */
void json_key(struct buffer *out, const char *key);

/* The first begins an element, and the others a member. */
void json_begin_object(struct buffer *out);
void json_begin_object_member(struct buffer *out, const char *key);
void json_begin_array(struct buffer *out, const char *key);

/* An array of the words that a text has between spaces. */
void json_words(struct buffer *out, const char *words);

/* These write an element of an array. */
void json_text_element(struct buffer *out, const char *text);
void json_whole(struct buffer *out, int64_t number);

/* A member that lists the names whose bits are set in the mask; nothing if none is. */
void json_names_member(struct buffer *out, const char *key, const char *const *names, size_t count,
                       unsigned mask);

/* A member that is an object of the counts above 0; nothing if none is. */
void json_counts_member(struct buffer *out, const char *key, const char *const *names, size_t count,
                        const uint64_t *counts);

void json_texts_member(struct buffer *out, const char *key, const char *const *texts, size_t count);
void json_flag_member(struct buffer *out, const char *key, bool flag);

/* These write a whole member, or nothing for a NULL text or a number that is not finite. */
void json_text_member(struct buffer *out, const char *key, const char *text);
void json_number_member(struct buffer *out, const char *key, double number, int decimals);

/* Writes nothing for a number below `least`, which is how a whole number says "none". */
void json_whole_member(struct buffer *out, const char *key, int number, int least);
