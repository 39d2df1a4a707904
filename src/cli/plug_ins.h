/* Has the command load our plug-ins: for --regions Kokkos and NVTX, for --kernels CUPTI and NVTX.
 */
#pragma once

#include <stdbool.h>

#define CUDA_VARIABLE "CUDA_INJECTION64_PATH"

/* Each sets variables in our environment. It gives an exit status, once it has said what is wrong.
 */
int plug_ins_enable(char *const *words);
int plug_ins_enable_kernels(bool *is_enabled);

void plug_ins_tell_of_no_regions(void);
