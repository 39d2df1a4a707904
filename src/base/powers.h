/*
 * For the code that samples. libm's pow(), exp() and hypot() read tables that make 200 KiB more of
 * that library resident. These need only the processor's square root, and give 13 digits.
 */
#pragma once

#include <math.h>

/* For a base below a million. Each binary digit of the exponent stands for one more square root. */
static inline double power_of(double base, double exponent)
{
    if (!(exponent >= 0 && exponent <= 32))
        return pow(base, exponent);
    while (exponent > 1) {
        base *= base;
        exponent /= 2;
    }
    double power = 1;
    while (exponent > 0) {
        if (exponent >= 1) {
            power *= base;
            exponent -= 1;
        }
        base = sqrt(base);
        exponent *= 2;
    }
    return power;
}

/* The weight that is left of something that is `age_s` old, and fades to 1/e in `memory_s`. */
static inline double faded(double age_s, double memory_s)
{
    return power_of(1 / M_E, age_s / memory_s);
}

static inline double root_of_squares(double a, double b)
{
    return sqrt(a * a + b * b);
}
