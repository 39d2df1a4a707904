#pragma once

/* After this call, a file whose name ends in .gz is written in gzip. */
void gzip_enable(void);
