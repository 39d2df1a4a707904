/* What the name of a GPU's kernel tells. */
#pragma once

#include "base/text.h"

/* Whether it is one of NCCL's or RCCL's, which move data between GPUs. */
bool kernel_communicates(const char *name);

/* Without its type, namespaces and parameters, and with the one template argument that says most.
 */
struct short_text kernel_short_name(const char *name);
