#include "analysis/fit/spare.h"

#include <math.h>

static const int64_t FIRST_CELL_NS = 100 * NS_PER_MS;

static void double_cells(struct fit_spare *spare)
{
    for (size_t i = 0; i < SPARE_CELLS; i++) {
        struct fit_spare_cell cell = spare->cells[i];
        spare->cells[i] = (struct fit_spare_cell){0};
        spare->cells[i / 2].marked_s += cell.marked_s;
        spare->cells[i / 2].read_s += cell.read_s;
        spare->cells[i / 2].read_j += cell.read_j;
    }
    spare->cell_ns *= 2;
}

struct fit_spare_cell *fit_spare_cell(struct fit_spare *spare, int64_t time_ns)
{
    if (!spare->cell_ns) {
        spare->origin_ns = time_ns;
        spare->cell_ns = FIRST_CELL_NS;
    }
    int64_t elapsed_ns = max_ns(time_ns - spare->origin_ns, 0);
    while (elapsed_ns / spare->cell_ns >= SPARE_CELLS)
        double_cells(spare);
    return &spare->cells[elapsed_ns / spare->cell_ns];
}

static double take_from_cell(struct fit_spare_cell *cell, double cell_s, double wanted_s,
                             struct fit_evidence *evidence)
{
    double free_s = fmax(cell_s - cell->marked_s, 0);
    double taken_s = fmin(wanted_s, free_s);
    if (cell->read_s > 0) {
        bool is_whole = taken_s > 0.999 * cell_s;
        evidence->read_s += taken_s;
        evidence->read_j += taken_s * cell->read_j / cell->read_s;
        evidence->pure_s += is_whole ? taken_s : 0;
        evidence->mixed_s += is_whole ? 0 : taken_s;
    }
    cell->marked_s += taken_s;
    return taken_s;
}

double fit_spare_take(struct fit_spare *spare, int64_t from_ns, int64_t to_ns,
                      struct fit_evidence *evidence)
{
    fit_spare_cell(spare, to_ns);
    /* Nothing was seen before the origin, so all of that time is free. */
    double taken_s = seconds_of(max_ns(min_ns(to_ns, spare->origin_ns) - from_ns, 0));
    from_ns = max_ns(from_ns, spare->origin_ns);
    while (from_ns < to_ns) {
        int64_t index = (from_ns - spare->origin_ns) / spare->cell_ns;
        int64_t end_ns = min_ns(to_ns, spare->origin_ns + (index + 1) * spare->cell_ns);
        taken_s += take_from_cell(&spare->cells[index], seconds_of(spare->cell_ns),
                                  seconds_of(end_ns - from_ns), evidence);
        from_ns = end_ns;
    }
    return taken_s;
}
