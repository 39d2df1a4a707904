#pragma once

/* From now on, a file whose name ends in .gz is written in gzip. */
void gzip_enable(void);
