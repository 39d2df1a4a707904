#include "sources/variorum/figures.h"

#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "base/text.h"

enum {
    DEEPEST_NESTING = 8,
    KEY_MAX = 48,
    LONGEST_NUMBER = 40
};

/* The schemas hold only objects, numbers and strings. */
struct walk {
    const char *text;
    int depth;
    char keys[DEEPEST_NESTING + 1][KEY_MAX]; /* the path to the value, from [1] on */
    struct variorum_reply *reply;
};

static const double HIGHEST_PART_W = 5000;
static const double HIGHEST_NODE_W = 50000;
static const double ROUNDING_W = 0.001;

/* What the figures of a reply add up to. */
struct tally {
    double watts;
    bool has_doubt;
};

static int socket_number(const char *key, const char *prefix)
{
    int number = parse_numbered(key, prefix, "");
    return number < SOCKET_LIMIT ? number : -1;
}

/* Neoverse spells it with a capital. */
static int socket_of_object(const char *key)
{
    return socket_number(key, *key == 'S' ? "Socket_" : "socket_");
}

/* 0.8 has such a key in the socket's object; before that, the socket's number follows the key. */
static bool take_socket_figure(struct walk *walk, const char *name, int *socket)
{
    const char *suffix = text_after(walk->keys[walk->depth], name);
    if (!suffix)
        return false;
    if (*suffix)
        *socket = socket_number(suffix, "_socket_");
    else
        *socket = walk->depth == 1 ? 0 : socket_of_object(walk->keys[walk->depth - 1]);
    return *socket >= 0;
}

static void take_number(struct walk *walk, double number)
{
    struct variorum_reply *reply = walk->reply;
    const char *key = walk->keys[walk->depth];
    int gpu = parse_numbered(key, "GPU_", "");
    int socket;
    if (text_equal(key, "power_node_watts"))
        reply->node_w = number;
    else if (text_equal(key, "num_gpus_per_socket"))
        reply->leaves_out_gpus = number == 0;
    else if (take_socket_figure(walk, "power_cpu_watts", &socket))
        reply->sockets[socket].cpu_w = number;
    else if (take_socket_figure(walk, "power_mem_watts", &socket))
        reply->sockets[socket].memory_w = number;
    else if (take_socket_figure(walk, "power_gpu_watts", &socket))
        reply->sockets[socket].gpus_w = number;
    else if (gpu >= 0 && gpu < GPU_LIMIT &&
             text_equal(walk->keys[walk->depth - 1], "power_gpu_watts"))
        reply->gpu_w[gpu] = number;
}

static bool skip(struct walk *walk, char wanted)
{
    walk->text += strspn(walk->text, " \t\r\n");
    bool found = *walk->text == wanted;
    walk->text += found && wanted;
    return found;
}

/* Escapes stay as they are, since no key that matters has one. */
static bool read_string(struct walk *walk, char out[KEY_MAX])
{
    if (!skip(walk, '"'))
        return false;
    const char *start = walk->text;
    while (*walk->text && *walk->text != '"')
        walk->text += *walk->text == '\\' && walk->text[1] ? 2 : 1;
    if (!text_format(out, KEY_MAX, "%.*s", (int)(walk->text - start), start))
        *out = '\0';
    return skip(walk, '"');
}

static bool read_scalar(struct walk *walk)
{
    char ignored[KEY_MAX];
    bool is_negative = skip(walk, '-');
    if (!is_negative && *walk->text == '"')
        return read_string(walk, ignored);
    double number;
    if (strspn(walk->text, "0123456789.eE+-") > LONGEST_NUMBER || !scan_real(&walk->text, &number))
        return false;
    take_number(walk, is_negative ? -number : number);
    return true;
}

/* After a value: leaves the objects that end there. False unless a member or the end follows. */
static bool close_objects(struct walk *walk)
{
    while (walk->depth && skip(walk, '}'))
        walk->depth--;
    return skip(walk, walk->depth ? ',' : '\0');
}

static bool read_value(struct walk *walk)
{
    if (!skip(walk, '{'))
        return walk->depth && read_scalar(walk) && close_objects(walk);
    return skip(walk, '}') ? close_objects(walk) : ++walk->depth <= DEEPEST_NESTING;
}

bool variorum_parse(const char *json, struct variorum_reply *reply)
{
    *reply = (struct variorum_reply){.node_w = NAN};
    for (int i = 0; i < SOCKET_LIMIT; i++)
        reply->sockets[i] = (struct socket_power){NAN, NAN, NAN};
    for (int i = 0; i < GPU_LIMIT; i++)
        reply->gpu_w[i] = NAN;

    struct walk walk = {.text = json, .reply = reply};
    while (read_value(&walk)) {
        if (!walk.depth)
            return true;
        if (!read_string(&walk, walk.keys[walk.depth]) || !skip(&walk, ':'))
            return false;
    }
    return false;
}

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
