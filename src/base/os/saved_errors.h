/* A capture saves errors by Linux's numbers, whichever system writes or reads it. All positive. */
#pragma once

int saved_error_number(int error);
int saved_error_meaning(int number);
