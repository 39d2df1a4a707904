/* Why each device may count for a command. */
#pragma once

#include "model/snapshot.h"

/* Call it once the devices that the command used have that role, and the rest ROLE_OTHER. */
void roles_assign(struct erg_snapshot *record, bool takes_all_devices);
