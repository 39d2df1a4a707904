#include "sources/variorum/figures.h"

#include <math.h>
#include <string.h>

static const double HIGHEST_PART_W = 5000;
static const double HIGHEST_NODE_W = 50000;
static const double ROUNDING_W = 0.001;

/* What the figures of a reply add up to. */
struct tally {
    double watts;
    bool has_doubt;
};

/* -1 is "not available", and 0 is what most failed reads leave behind. */
static void judge(struct figure *figure, double watts, double highest_w, const char *doubt)
{
    figure->is_known |= watts >= 0;
    figure->doubt = watts > highest_w ? "Variorum gives an impossible figure" : doubt;
    if (!(watts > 0))
        figure->doubt = "Variorum gives no figure for it";
    figure->watts = figure->doubt ? NAN : watts;
    figure->was_believed |= !figure->doubt;
}

static void judge_part(struct figure *figure, double watts, const char *doubt, struct tally *tally)
{
    judge(figure, watts, HIGHEST_PART_W, doubt);
    tally->watts += watts > 0 ? watts : 0;
    tally->has_doubt |= figure->doubt && (watts > 0 || figure->was_believed);
}

/*
 * Where a read fails, Variorum gives the figure of the GPU before. Two GPUs can also draw the same,
 * so one that has differed is believed until it moves in step with its neighbour.
 */
static bool is_echo(struct figures *figures, const double *gpu_w, int gpu)
{
    if (gpu == 0 || !(gpu_w[gpu] > 0))
        return false;
    const double *last_w = figures->last_gpu_w;
    if (gpu_w[gpu] != gpu_w[gpu - 1])
        figures->is_independent[gpu] = true;
    else if (last_w[gpu] == last_w[gpu - 1] && last_w[gpu] != gpu_w[gpu])
        figures->is_independent[gpu] = false;
    return !figures->is_independent[gpu];
}

static void judge_gpus(struct figures *figures, const double *gpu_w, struct tally *tally)
{
    const char *echo = "it repeats the GPU before it, as Variorum does where a read fails";
    for (int i = 0; i < GPU_LIMIT; i++)
        judge_part(&figures->gpus[i], gpu_w[i], is_echo(figures, gpu_w, i) ? echo : NULL, tally);
    memcpy(figures->last_gpu_w, gpu_w, sizeof figures->last_gpu_w);
}

void figures_update(struct figures *figures, const struct variorum_reply *reply,
                    bool gpus_hold_cpus)
{
    struct tally tally = {0};
    for (int i = 0; i < SOCKET_LIMIT; i++) {
        const struct socket_power *socket = &reply->sockets[i];
        judge_part(&figures->cpus[i], socket->cpu_w, NULL, &tally);
        judge_part(&figures->memories[i], socket->memory_w, NULL, &tally);
        judge_part(&figures->socket_gpus[i], socket->gpus_w, NULL, &tally);
    }
    judge_gpus(figures, reply->gpu_w, &tally);
    figures->leaves_out_gpus = reply->leaves_out_gpus;

    /* A node's own sensor may agree with the sum by chance, but a sum never disagrees. */
    bool is_sum = fabs(reply->node_w - tally.watts) < ROUNDING_W;
    if (reply->node_w > 0)
        figures->node_is_sum = is_sum && (figures->node_is_sum || !figures->node.was_believed);
    const char *doubt = NULL;
    if (figures->node_is_sum && gpus_hold_cpus && figures->gpus[0].is_known)
        doubt = "Variorum's sum counts each APU twice, as a CPU and as a GPU";
    else if (figures->node_is_sum && tally.has_doubt)
        doubt = "Variorum's sum holds a figure that cannot be believed";
    judge(&figures->node, reply->node_w, HIGHEST_NODE_W, doubt);
}
