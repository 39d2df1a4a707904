/* Joins columns that cannot be told apart into groups whose sum can. */
#include <math.h>

#include "analysis/fit/errors.h"

/* The cosine between two columns that keep one proportion. */
static const double IN_PROPORTION = 0.99;

/* A path is not dragged into a group by a companion that is this small beside it. */
static const double HARMLESS_LEAK = 0.04;

/* A cluster goes by the number of one of its columns. */
struct clusters {
    size_t size;
    uint32_t of_column[COLUMN_LIMIT];
    size_t members[COLUMN_LIMIT]; /* 0 for a number that is not in use */
    double squares_s2[COLUMN_LIMIT];
    struct fit_matrix *leak; /* between the clusters' energies */
};

static bool is_separate(const struct fit_errors *errors, size_t column)
{
    double seconds[COLUMN_LIMIT] = {0};
    seconds[column] = 1;
    return fit_errors_separate(errors, seconds);
}

static bool keeps_proportion(const struct fit_matrix *gram, size_t a, size_t b)
{
    return gram->at[a][b] > IN_PROPORTION * sqrt(gram->at[a][a] * gram->at[b][b]);
}

static void start_clusters(struct clusters *clusters, const struct fit_errors *errors,
                           const struct fit_matrix *gram, const bool *measured)
{
    bool unclear[COLUMN_LIMIT];
    for (size_t i = 0; i < errors->size; i++)
        unclear[i] = errors->time_s[i] > 0 && !measured[i] && !is_separate(errors, i);
    for (size_t i = 0; i < errors->size; i++) {
        bool may_join = errors->time_s[i] > 0 && !measured[i] &&
                        errors->leak.at[i][i] > HARMLESS_LEAK * HARMLESS_LEAK;
        bool joins = unclear[i];
        for (size_t j = 0; j < errors->size; j++) {
            joins |= may_join && unclear[j] && keeps_proportion(gram, i, j);
            clusters->leak->at[i][j] =
                errors->time_s[i] * errors->leak.at[i][j] * errors->time_s[j];
        }
        clusters->of_column[i] = (uint32_t)i;
        clusters->members[i] = joins;
        clusters->squares_s2[i] = pow(errors->time_s[i], 2);
    }
}

/* Merges the two clusters whose errors cancel best, one of them still unclear; false if none do. */
static bool merge_best(struct clusters *clusters)
{
    const struct fit_matrix *leak = clusters->leak;
    double best = -0.5 / (double)clusters->size;
    size_t from = 0;
    size_t into = 0;
    for (size_t i = 0; i < clusters->size; i++) {
        if (!clusters->members[i] ||
            leak->at[i][i] < HARMLESS_LEAK * HARMLESS_LEAK * clusters->squares_s2[i])
            continue;
        for (size_t j = 0; j < clusters->size; j++) {
            if (!clusters->members[j] || leak->at[i][j] >= 0)
                continue;
            double correlation = leak->at[i][j] / sqrt(leak->at[i][i] * leak->at[j][j]);
            if (correlation < best) {
                best = correlation;
                from = i;
                into = j;
            }
        }
    }
    if (from == into)
        return false;
    fit_matrix_fold(clusters->leak, from, into, clusters->size);
    clusters->squares_s2[into] += clusters->squares_s2[from];
    clusters->members[into] += clusters->members[from];
    clusters->members[from] = 0;
    for (size_t i = 0; i < clusters->size; i++)
        if (clusters->of_column[i] == from)
            clusters->of_column[i] = (uint32_t)into;
    return true;
}

void fit_groups_find(struct fit_errors *errors, const struct fit_regression *regression,
                     const bool *measured)
{
    struct clusters clusters = {.size = errors->size, .leak = &errors->scratch[0]};
    start_clusters(&clusters, errors, &regression->sums.gram, measured);
    while (merge_best(&clusters))
        continue;
    for (size_t cluster = 0; cluster < clusters.size; cluster++) {
        if (clusters.members[cluster] < 2)
            continue;
        for (size_t i = 0; i < clusters.size; i++)
            if (clusters.of_column[i] == cluster)
                errors->groups[i] = (uint32_t)errors->group_count;
        errors->group_count++;
    }
}
