/* --regions: has the command load our Kokkos and NVTX plug-ins. */
#pragma once

/* Sets their variables in our environment. Gives an exit status, once it has said what is wrong. */
int plug_ins_enable(char *const *words);

void plug_ins_tell_of_no_regions(void);
