/* The makers' and brands' names with which the names of devices begin. */
#pragma once

/* Gives "Arc A770" for "Intel Arc A770", for a table that has little room. */
const char *name_without_brand(const char *name);
const char *uuid_without_prefix(const char *uuid); /* "GPU-", which some tools leave out */
