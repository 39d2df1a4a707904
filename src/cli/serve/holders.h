/* The series that say who holds each GPU. */
#pragma once

#include "cli/serve/exporter.h"

/* Adds one for each user, job, pod and container that the settings name, after `labels`. */
void holders_add(const struct erg_snapshot *snapshot, const struct erg_device *device,
                 const struct label *labels, const struct exporter_settings *settings,
                 struct series_list *series);
