/* Whether an option, a variable or a header is named for a secret. */
#pragma once

#include <stddef.h>

enum secret_kind {
    SECRET_NONE,
    SECRET_KEY,   /* a machine chose it, so it has no blank */
    SECRET_PHRASE /* a person did */
};

/* The name has its dashes, as in "--api-key", "HF_TOKEN" or "db.authToken". */
enum secret_kind secret_kind_of(const char *name, size_t length);
