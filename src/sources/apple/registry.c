#include "sources/apple/registry.h"

#include "base/parse.h"

void registry_release(const struct apple_library *library, io_handle entry)
{
    if (entry)
        library->IOObjectRelease(entry);
}

/* The second call consumes the dictionary, even if it fails. */
struct registry_walk registry_services(const struct apple_library *library, const char *class_name)
{
    struct registry_walk walk = {.library = library};
    cf_ref wanted = library->IOServiceMatching(class_name);
    walk.is_listed = wanted && !library->IOServiceGetMatchingServices(0, wanted, &walk.iterator);
    return walk;
}

struct registry_walk registry_children(const struct apple_library *library, io_handle parent,
                                       const char *class_name)
{
    struct registry_walk walk = {.library = library, .class_name = class_name};
    walk.is_listed =
        parent && !library->IORegistryEntryGetChildIterator(parent, "IOService", &walk.iterator);
    return walk;
}

static bool is_of_class(const struct apple_library *library, io_handle entry, const char *wanted)
{
    char name[IO_NAME_MAX];
    return !wanted || (library->IOObjectGetClass(entry, name) == 0 && text_equal(name, wanted));
}

bool registry_next(struct registry_walk *walk)
{
    if (!walk->is_listed || !walk->iterator)
        return false;
    do {
        registry_release(walk->library, walk->entry);
        walk->entry = walk->is_stopped ? 0 : walk->library->IOIteratorNext(walk->iterator);
    } while (walk->entry && !is_of_class(walk->library, walk->entry, walk->class_name));
    if (!walk->entry)
        registry_release(walk->library, walk->iterator);
    return walk->entry;
}

io_handle registry_find(const struct apple_library *library, const char *class_name,
                        const char *name)
{
    struct registry_walk walk = registry_services(library, class_name);
    while (registry_next(&walk)) {
        if (!name || text_equal(registry_name(library, walk.entry).text, name)) {
            registry_release(library, walk.iterator);
            return walk.entry;
        }
    }
    return 0;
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
