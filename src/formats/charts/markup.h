/* Text in SVG and HTML. */
#pragma once

#include "base/buffer.h"

/* Any bytes stay text, in an element or a quoted attribute. */
void markup_add(struct buffer *out, const char *text);

/* The same, cut with an ellipsis to about that many narrow characters. */
void markup_add_within(struct buffer *out, const char *text, int width);

/* How many of those the text takes. */
int markup_measure(const char *text);
