#include "sources/brands.h"

#include "base/array.h"
#include "base/text.h"

const char *name_without_brand(const char *name)
{
    static const char *const brands[] = {"NVIDIA ", "GeForce ", "AMD ",
                                         "Radeon ", "Intel ",   "Apple "};
    for (size_t i = 0; i < COUNT_OF(brands); i++) {
        const char *rest = text_after(name, brands[i]);
        /* "Graphics" alone would say nothing. */
        if (rest && !text_after(rest, "Graphics"))
            name = rest;
    }
    return name;
}

const char *uuid_without_prefix(const char *uuid)
{
    const char *rest = text_after(uuid, "GPU-");
    return rest ? rest : uuid;
}
