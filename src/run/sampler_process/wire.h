/*
 * Messages from the sampler process to the runs that it serves, which are the same build. A run
 * sends back only the time by which it would like a sample, as an int64_t.
 */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

enum message_type {
    MESSAGE_GREETING, /* the boot id */
    MESSAGE_REFUSAL,  /* why the options name nothing; the sampler then ends */
    MESSAGE_FAILURE,  /* why it cannot read; likewise */
    MESSAGE_SNAPSHOT,
};

struct message {
    enum message_type type;
    const char *bytes; /* of a text, terminated */
    size_t length;
};

void wire_add_text(struct buffer *out, enum message_type type, const char *text);
void wire_add_snapshot(struct buffer *out, struct erg_snapshot *snapshot);

/* What has come from a socket. All zeroes is empty. */
struct inbox {
    struct buffer bytes;
    size_t taken;
};

/* Reads what is there. False at the end of the stream. */
bool inbox_fill(struct inbox *inbox, int fd);

/* The message is good until the next fill. False if no whole one is left. */
bool inbox_take(struct inbox *inbox, struct message *message);

/* Gives NULL without memory, or if the message is damaged. */
struct erg_snapshot *wire_read_snapshot(const struct message *message);
