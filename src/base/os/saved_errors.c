#include <errno.h>

#include "base/os/capture.h"

/* Those that a driver gives, and that macOS numbers otherwise. */
static const struct saved_error {
    int error;
    int number;
} NUMBERS[] = {
    {EAGAIN, 11},  {EDEADLK, 35},    {ENAMETOOLONG, 36}, {ENOSYS, 38},     {ELOOP, 40},
    {ENODATA, 61}, {ETIME, 62},      {EPROTO, 71},       {EBADMSG, 74},    {EOVERFLOW, 75},
    {ENOTSUP, 95}, {EOPNOTSUPP, 95}, {ETIMEDOUT, 110},   {ECANCELED, 125},
};

int saved_error_number(int error)
{
    const struct saved_error *known = TABLE_FIND(NUMBERS, &error, order_ints);
    return known ? known->number : error;
}

int saved_error_meaning(int number)
{
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++) {
        if (NUMBERS[i].number == number)
            return NUMBERS[i].error;
    }
    return number;
}
