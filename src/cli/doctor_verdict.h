/* The first lines of `doctor`: what can be measured here, and what to do about the rest. */
#pragma once

#include "base/canvas.h"
#include "model/snapshot.h"

void doctor_write_verdict(const struct erg_snapshot *snapshot, struct canvas *canvas);
