/*
 * CoreFoundation crashes on NULL and on an object of the wrong type. These take either, and fail.
 * Only what comes from a cf_new function is the caller's to release.
 */
#pragma once

#include "base/os/files.h"
#include "sources/apple/library.h"

void cf_release(const struct apple_library *cf, cf_ref object);

/* Empty on failure. Blanks at its ends are dropped. */
struct os_name cf_text(const struct apple_library *cf, cf_ref string);
bool cf_number(const struct apple_library *cf, cf_ref number, int64_t *value);
int cf_boolean(const struct apple_library *cf, cf_ref boolean); /* -1 on failure */
const uint8_t *cf_bytes(const struct apple_library *cf, cf_ref data, size_t *length);
long cf_count(const struct apple_library *cf, cf_ref array); /* -1 on failure */
cf_ref cf_member(const struct apple_library *cf, cf_ref dictionary, const char *key);

cf_ref cf_new_text(const struct apple_library *cf, const char *text);
cf_ref cf_new_number(const struct apple_library *cf, int64_t value);
cf_ref cf_new_array(const struct apple_library *cf);
cf_ref cf_new_dictionary(const struct apple_library *cf);

/* These take `value` over, whether or not they succeed. */
bool cf_append(const struct apple_library *cf, cf_ref array, cf_ref value);
bool cf_set(const struct apple_library *cf, cf_ref dictionary, const char *key, cf_ref value);
