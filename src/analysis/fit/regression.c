#include "analysis/fit/regression.h"

#include <math.h>
#include <string.h>

static const double IMAGINED_NOISE_OF_MEAN = 0.01;
static const double LEAST_NOISE_OF_MEAN = 0.001;

void fit_moments_begin(struct fit_moments *moments, size_t size)
{
    moments->size = size;
    moments->count = moments->cluster_count = 0;
    fit_matrix_clear(&moments->within, size + 1);
    fit_matrix_clear(&moments->between, size + 1);
}

void fit_moments_add(struct fit_moments *moments, const double *row, double weight)
{
    fit_matrix_add_outer(&moments->within, row, weight, moments->size + 1);
    fit_add_scaled(moments->cluster, row, weight, moments->size + 1);
    moments->cluster_weight += weight;
    moments->count++;
}

void fit_moments_end_cluster(struct fit_moments *moments)
{
    fit_matrix_add_outer(&moments->between, moments->cluster, 1 / moments->cluster_weight,
                         moments->size + 1);
    memset(moments->cluster, 0, (moments->size + 1) * sizeof(double));
    moments->cluster_weight = 0;
    moments->cluster_count++;
}

void fit_moments_end(struct fit_moments *moments)
{
    for (size_t i = 0; i <= moments->size; i++)
        fit_add_scaled(moments->within.at[i], moments->between.at[i], -1, i + 1);
    fit_matrix_mirror(&moments->within, moments->size + 1);
    fit_matrix_mirror(&moments->between, moments->size + 1);
}

void fit_belief_add(struct fit_belief *sum, const struct fit_belief *belief,
                    const struct fit_moments *moments, struct fit_noise noise)
{
    size_t size = moments->size;
    double within = 1 / noise.within_w2;
    double between = 1 / noise.between_w2;
    for (size_t i = 0; i < size; i++) {
        const double *inner = moments->within.at[i];
        const double *outer = moments->between.at[i];
        for (size_t j = 0; j < size; j++)
            sum->precision.at[i][j] =
                (belief ? belief->precision.at[i][j] : 0) + within * inner[j] + between * outer[j];
        sum->target[i] =
            (belief ? belief->target[i] : 0) + within * inner[size] + between * outer[size];
    }
}

void fit_belief_loosen(struct fit_belief *belief, size_t size, size_t column, double variance_w2)
{
    double row[COLUMN_LIMIT];
    memcpy(row, belief->precision.at[column], size * sizeof *row);
    double scale = -variance_w2 / (1 + variance_w2 * fmax(row[column], 0));
    fit_add_scaled(belief->target, row, scale * belief->target[column], size);
    for (size_t i = 0; i < size; i++)
        fit_add_scaled(belief->precision.at[i], row, scale * row[i], size);
}

void fit_belief_solve(struct fit_belief *belief, size_t size, double *watts)
{
    fit_matrix_factor(&belief->precision, size);
    memcpy(watts, belief->target, size * sizeof *watts);
    fit_matrix_solve(&belief->precision, watts, size);
}

static double squares_w2(const struct fit_matrix *sums, const double *watts, size_t size)
{
    return fmax(sums->at[size][size] - 2 * fit_dot(sums->at[size], watts, size) +
                    fit_matrix_form(sums, watts, size),
                0);
}

struct fit_noise fit_moments_noise(const struct fit_moments *moments, const double *watts,
                                   double mean_w, double freedom)
{
    /* One imagined reading and cluster keep a few real ones from claiming to have no noise. */
    double imagined_w2 = pow(IMAGINED_NOISE_OF_MEAN * mean_w, 2);
    double within_w2 = (squares_w2(&moments->within, watts, moments->size) + imagined_w2) /
                       (freedom * (moments->count - moments->cluster_count) + 1);
    double between_w2 = (squares_w2(&moments->between, watts, moments->size) +
                         imagined_w2 * moments->count / moments->cluster_count) /
                        (freedom * moments->cluster_count + 1);
    within_w2 = fmax(within_w2, pow(LEAST_NOISE_OF_MEAN * mean_w, 2));
    return (struct fit_noise){within_w2, fmax(between_w2, within_w2)};
}
