/* Lines and tables as GitHub's Markdown, in which users' text stays text. */
#pragma once

#include "base/canvas.h"

/* It takes only summary_say() and table_draw(). A last column that is set left is shown as code. */
struct canvas canvas_for_markdown(struct buffer *text);
