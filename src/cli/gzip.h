#pragma once

/* Loads zlib. If that works, a file whose name ends in .gz is from then on written in gzip. */
void gzip_enable(void);
