/*
 * Adds up the records of runs. `run` gives it its own and `report` those of recordings, so the two
 * agree. A device that several runs measured counts once, over the union of their time.
 *
 * Runs come one after another, and memory does not grow with their length.
 */
#pragma once

#include "analysis/result.h"

struct analysis;

/* NULL without memory. `lists_usage` also tabulates the clients, in memory that grows with them. */
struct analysis *analysis_new(bool lists_usage);
void analysis_free(struct analysis *analysis);

/*
 * Copies what it keeps. A start ends the recording before it, and marks count once a sample has
 * come that reaches them. In a stream, a sample that goes back in time begins another recording,
 * as where `pipe` has added to a file. Gives false for a sample that it cannot place in time.
 */
bool analysis_add(struct analysis *analysis, const struct record *record);

/* A recording that has had a start and no end was cut short. */
void analysis_end_file(struct analysis *analysis);

/* For a caller that must go on gathering marks while they are fitted. */
void analysis_set_pause(struct analysis *analysis, struct fit_pause pause);

/* Has the result's rows add up the regions of that kind by name, unless it is NULL. */
void analysis_list_regions_by(struct analysis *analysis, const char *kind);

/* Has the result give cost and CO2e. It may come after analysis_finish(). */
void analysis_set_tariff(struct analysis *analysis, const struct tariff *tariff);

/* A loss that many ranks or repetitions have is kept once. */
void analysis_note_loss(struct analysis *analysis, const char *format, ...) PRINTF_LIKE(2, 3);
const text_list *analysis_losses(const struct analysis *analysis);

/* Call it once. The analysis owns the result. NULL if memory ran out at any time. */
const struct result *analysis_finish(struct analysis *analysis);
