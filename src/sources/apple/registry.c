#include "sources/apple/registry.h"

#include "base/parse.h"

void registry_release(const struct apple_library *library, io_handle entry)
{
    if (entry)
        library->IOObjectRelease(entry);
}

/* The call consumes the dictionary, even if it fails. */
static bool list_services(const struct apple_library *library, const char *class_name,
                          io_handle *iterator)
{
    cf_ref matching = library->IOServiceMatching(class_name);
    return matching && library->IOServiceGetMatchingServices(0, matching, iterator) == 0;
}

static bool is_of_class(const struct apple_library *library, io_handle entry, const char *wanted)
{
    char name[IO_NAME_MAX];
    return !wanted || (library->IOObjectGetClass(entry, name) == 0 && text_equal(name, wanted));
}

/* An empty list may have no iterator. */
static void walk(const struct apple_library *library, io_handle iterator, const char *class_name,
                 registry_visit_fn *visit, void *context)
{
    bool goes_on = iterator;
    for (io_handle entry; goes_on && (entry = library->IOIteratorNext(iterator));) {
        goes_on = !is_of_class(library, entry, class_name) || visit(context, entry);
        registry_release(library, entry);
    }
    registry_release(library, iterator);
}

bool registry_each_service(const struct apple_library *library, const char *class_name,
                           registry_visit_fn *visit, void *context)
{
    io_handle iterator = 0;
    if (!list_services(library, class_name, &iterator))
        return false;
    walk(library, iterator, NULL, visit, context);
    return true;
}

bool registry_each_child(const struct apple_library *library, io_handle parent,
                         const char *class_name, registry_visit_fn *visit, void *context)
{
    io_handle iterator = 0;
    if (!parent || library->IORegistryEntryGetChildIterator(parent, "IOService", &iterator) != 0)
        return false;
    walk(library, iterator, class_name, visit, context);
    return true;
}

io_handle registry_find(const struct apple_library *library, const char *class_name,
                        const char *name)
{
    io_handle iterator = 0, entry;
    if (!list_services(library, class_name, &iterator) || !iterator)
        return 0;
    while ((entry = library->IOIteratorNext(iterator)) && name &&
           !text_equal(registry_name(library, entry).text, name))
        registry_release(library, entry);
    registry_release(library, iterator);
    return entry;
}

struct os_name registry_name(const struct apple_library *library, io_handle entry)
{
    char whole[IO_NAME_MAX];
    struct os_name name = {""};
    if (entry && library->IORegistryEntryGetName(entry, whole) == 0)
        text_copy(name.text, sizeof name.text, whole);
    return name;
}

cf_ref registry_new_property(const struct apple_library *library, io_handle entry, const char *key)
{
    cf_ref name = entry ? cf_new_text(library, key) : NULL;
    cf_ref property = name ? library->IORegistryEntryCreateCFProperty(entry, name, NULL, 0) : NULL;
    cf_release(library, name);
    return property;
}

struct os_name registry_text(const struct apple_library *library, io_handle entry, const char *key)
{
    cf_ref property = registry_new_property(library, entry, key);
    struct os_name text = cf_text(library, property);
    cf_release(library, property);
    return text;
}

double registry_number(const struct apple_library *library, io_handle entry, const char *key)
{
    cf_ref property = registry_new_property(library, entry, key);
    int64_t number;
    bool is_known = cf_number(library, property, &number);
    cf_release(library, property);
    return is_known ? (double)number : NAN;
}

struct os_name sysctl_text(const struct apple_library *library, const char *name)
{
    struct os_name text = {""};
    size_t size = sizeof text.text - 1;
    return library->sysctlbyname(name, text.text, &size, NULL, 0) == 0 ? text
                                                                       : (struct os_name){""};
}

/* Some are of 4 bytes, and some of 8. */
double sysctl_number(const struct apple_library *library, const char *name)
{
    uint8_t bytes[8];
    size_t size = sizeof bytes;
    if (library->sysctlbyname(name, bytes, &size, NULL, 0) != 0 || (size != 4 && size != 8))
        return NAN;
    return (double)load_little_endian(bytes, 0, (unsigned)size);
}
