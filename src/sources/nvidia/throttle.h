/* NVIDIA's reasons for a lowered clock, which the driver and nvidia-smi's logs give as bits. */
#pragma once

#include "model/values.h"

void nv_name_throttle_reasons(struct erg_values *values, unsigned long long reasons);
