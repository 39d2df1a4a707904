/* What the readers of Nsight Systems and rocprofv3 share. */
#pragma once

#include "formats/read/timeline/builder.h"

/* An NVTX or ROCTx range. Its name says which kind it is, so the caller sets only that and where.
 */
void markers_add_range(struct builder *builder, struct host_range range);

/* The PCI address of a ROCm agent. */
struct short_text rocm_pci_address(int64_t domain, int64_t location_id);

#define ROCM_NO_KERNELS "has no kernels; run rocprofv3 with --kernel-trace or --runtime-trace"
