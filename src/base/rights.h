/* base/os/privilege.h for the program. Each gives an exit status, once it has said what is wrong.
 */
#pragma once

int rights_confine(int argc, char **argv);
int rights_drop(void);
