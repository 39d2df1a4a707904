/*
 * Which sources and devices the user asked for. A list has commas. NULL stands for all devices, and
 * for the sources in ERGTOP_SOURCES, else the default ones.
 */
#pragma once

#include "monitor/device_list.h"

int selection_open_sources(struct device_list *list, struct os *os, const char *sources);
void selection_apply(struct device_list *list, const char *devices, bool all);

/* These give -EINVAL for a word that names nothing, and add it and the choices to `message`. */
int selection_check_sources(const char *sources, struct buffer *message);
int selection_check_devices(const struct device_list *list, const char *devices,
                            struct buffer *message);

/* Copies the word at *cursor and moves past its comma. False at the end of the list. */
bool selection_next_word(const char **cursor, char word[OS_NAME_MAX]);

/* Whether the word is the id, the index, the UUID or a node of the device, such as card0. */
bool selection_word_names(const char *word, const struct erg_values *device);
