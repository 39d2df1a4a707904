/* Which sources and devices the user asked for. A list has commas. NULL stands for all devices, and
 * for the sources in ERGTOP_SOURCES, else the default ones. */
#pragma once

#include "base/buffer.h"
#include "monitor/device_list.h"

int selection_open_sources(struct device_list *device_list, struct os *os, const char *sources);
void selection_apply(struct device_list *device_list, const char *devices, bool all);

/* These give -EINVAL for a word that names nothing, and complain of it with the choices. */
int selection_check_sources(const char *sources, struct buffer *complaint);
int selection_check_devices(const struct device_list *device_list, const char *devices,
                            struct buffer *complaint);

/* Copies the word at *cursor and moves past its comma. False at the end of the list. */
bool selection_next_word(const char **cursor, char word[OS_NAME_MAX]);

/* By its id, its index or its UUID. */
bool selection_word_names(const char *word, const struct erg_values *device);
