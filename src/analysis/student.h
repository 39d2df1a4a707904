/* Student's t distribution. */
#pragma once

/* The t within which that share of it lies: 2.26 for 0.95 and 9 degrees, which need not be whole.
 */
double student_t(double confidence, double degrees);
