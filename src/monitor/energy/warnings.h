/* The words of `warnings`, and what they mean. */
#pragma once

struct sensor_warning {
    const char *word;
    const char *meaning;
};

/* It ends with a NULL word. */
extern const struct sensor_warning SENSOR_WARNINGS[];
