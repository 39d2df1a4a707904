/* Which of Variorum's figures can be believed, judged over its replies so far. */
#pragma once

#include <stdbool.h>

/* The figures in Variorum's JSON, in the schemas of 0.6 to 0.8. */

enum {
    SOCKET_LIMIT = 16,
    GPU_LIMIT = 64
};

struct socket_power {
    double cpu_w;
    double memory_w;
    double gpus_w; /* one figure for all the GPUs that are listed under the socket */
};

/* Watts as they were given, so -1 and 0 too; NaN where the key is absent. */
struct variorum_reply {
    double node_w;
    struct socket_power sockets[SOCKET_LIMIT];
    double gpu_w[GPU_LIMIT];
    bool leaves_out_gpus; /* it reads GPUs, and says that no socket has one */
};

/* False if it is not the JSON of an object. Keys that are not known are skipped. */
bool variorum_parse(const char *json, struct variorum_reply *reply);

struct figure {
    bool is_known; /* to exist: a reply has offered it */
    bool was_believed;
    double watts;      /* NaN unless the latest reply's is believed */
    const char *doubt; /* why not */
};

/* All zeroes has seen no reply. */
struct figures {
    struct figure node;
    bool node_is_sum; /* of the other figures, and not a sensor's own */
    struct figure cpus[SOCKET_LIMIT];
    struct figure memories[SOCKET_LIMIT];
    struct figure socket_gpus[SOCKET_LIMIT];
    struct figure gpus[GPU_LIMIT];
    bool leaves_out_gpus;

    double last_gpu_w[GPU_LIMIT];
    bool is_independent[GPU_LIMIT]; /* of the GPU before it */
};

/* `gpus_hold_cpus` is for APUs, where a sum of the two would count each socket twice. */
void figures_update(struct figures *figures, const struct variorum_reply *reply,
                    bool gpus_hold_cpus);
