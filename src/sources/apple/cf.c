#include "sources/apple/cf.h"

static bool is_of_type(const struct apple_library *cf, cf_ref object, unsigned long type)
{
    return object && cf->CFGetTypeID(object) == type;
}

void cf_release(const struct apple_library *cf, cf_ref object)
{
    if (object)
        cf->CFRelease(object);
}

struct os_name cf_text(const struct apple_library *cf, cf_ref string)
{
    struct os_name whole, trimmed = {""};
    if (is_of_type(cf, string, cf->CFStringGetTypeID()) &&
        cf->CFStringGetCString(string, whole.text, sizeof whole.text, CF_UTF8))
        text_copy(trimmed.text, sizeof trimmed.text, text_skip_blanks(whole.text));
    text_trim_end(trimmed.text);
    return trimmed;
}

bool cf_number(const struct apple_library *cf, cf_ref number, int64_t *value)
{
    return is_of_type(cf, number, cf->CFNumberGetTypeID()) &&
           cf->CFNumberGetValue(number, CF_SINT64, value);
}

int cf_boolean(const struct apple_library *cf, cf_ref boolean)
{
    return is_of_type(cf, boolean, cf->CFBooleanGetTypeID()) ? cf->CFBooleanGetValue(boolean) : -1;
}

const uint8_t *cf_bytes(const struct apple_library *cf, cf_ref data, size_t *length)
{
    long count = is_of_type(cf, data, cf->CFDataGetTypeID()) ? cf->CFDataGetLength(data) : 0;
    const uint8_t *bytes = count > 0 ? cf->CFDataGetBytePtr(data) : NULL;
    *length = bytes ? (size_t)count : 0;
    return bytes;
}

long cf_count(const struct apple_library *cf, cf_ref array)
{
    return is_of_type(cf, array, cf->CFArrayGetTypeID()) ? cf->CFArrayGetCount(array) : -1;
}

cf_ref cf_member(const struct apple_library *cf, cf_ref dictionary, const char *key)
{
    cf_ref name =
        is_of_type(cf, dictionary, cf->CFDictionaryGetTypeID()) ? cf_new_text(cf, key) : NULL;
    cf_ref member = name ? cf->CFDictionaryGetValue(dictionary, name) : NULL;
    cf_release(cf, name);
    return member;
}

cf_ref cf_new_text(const struct apple_library *cf, const char *text)
{
    return cf->CFStringCreateWithCString(NULL, text, CF_UTF8);
}

cf_ref cf_new_number(const struct apple_library *cf, int64_t value)
{
    return cf->CFNumberCreate(NULL, CF_SINT64, &value);
}

/* Without its callbacks a container would not keep what is put in. */
cf_ref cf_new_array(const struct apple_library *cf)
{
    return cf->array_callbacks ? cf->CFArrayCreateMutable(NULL, 0, cf->array_callbacks) : NULL;
}

cf_ref cf_new_dictionary(const struct apple_library *cf)
{
    if (!cf->key_callbacks || !cf->value_callbacks)
        return NULL;
    return cf->CFDictionaryCreateMutable(NULL, 0, cf->key_callbacks, cf->value_callbacks);
}

/* The setters give no result, not even where they are missing, so these two look afterwards. */
bool cf_append(const struct apple_library *cf, cf_ref array, cf_ref value)
{
    long count = cf_count(cf, array);
    if (array && value)
        cf->CFArrayAppendValue(array, value);
    cf_release(cf, value);
    return count >= 0 && cf_count(cf, array) > count;
}

bool cf_set(const struct apple_library *cf, cf_ref dictionary, const char *key, cf_ref value)
{
    cf_ref name = dictionary && value ? cf_new_text(cf, key) : NULL;
    if (name)
        cf->CFDictionarySetValue(dictionary, name, value);
    bool is_set = name && cf->CFDictionaryGetValue(dictionary, name) == value;
    cf_release(cf, name);
    cf_release(cf, value);
    return is_set;
}
