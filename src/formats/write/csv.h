/* Fields as RFC 4180 has them. Each of these writes the comma before its field, if one is due. */
#pragma once

#include "base/buffer.h"

/* Always quoted. Text that a spreadsheet would take for a formula gets an apostrophe first. */
void csv_text(struct buffer *out, const char *text);

/* Empty for a number that is not known. */
void csv_number(struct buffer *out, double number, int decimals);
void csv_whole(struct buffer *out, int64_t number);

void csv_end_row(struct buffer *out);
