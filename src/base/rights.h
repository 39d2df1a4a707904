/* Lowers the program's capabilities. Each gives an exit status, once it has said what is wrong. */
#pragma once

int rights_confine(int argc, char **argv);
int rights_drop(void);
