/* The result of `run` and `report` for a person. */
#pragma once

#include "analysis/result.h"
#include "formats/write/table.h"

struct summary_form {
    bool is_report; /* which also has the nodes, the ranks and the processes */
    bool as_tree;
};

void summary_write(struct canvas *canvas, const struct result *result, struct summary_form form);

/* The same for a stream, to whose terminal the tables are fitted. Gives a negative errno. */
int summary_print(int fd, const struct result *result, struct summary_form form);

/* Draws a line of plain text. */
void summary_say(struct canvas *canvas, const char *text);

/* "PID 12 34, and one that ergtop cannot see", from a device's `shared_with`. */
struct short_text summary_name_neighbours(const char *pids);

/* The parts, which the page shows too. So they draw only with summary_say() and table_draw(). */
void summary_draw_devices(struct canvas *canvas, const struct result *result);
void summary_draw_job(struct canvas *canvas, const struct result *result);
void summary_draw_usage(struct canvas *canvas, const struct result *result);
void summary_write_notes(struct canvas *canvas, const struct result *result, bool is_report);
