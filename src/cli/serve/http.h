/* The web server. It is a module that `serve` loads, so that no other command pays for libevent. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#define HTTP_MODULE_FILE "libergtop-http.so"
#define HTTP_MODULE_SYMBOL "ERGTOP_HTTP"

enum {
    HTTP_MOST_CONNECTIONS = 128,
    HTTP_MOST_HEADER_BYTES = 8192
};

/* The body is `shared`, if there is a part that many replies have in common, and then `text`. */
struct http_reply {
    int status;
    const char *content_type;
    const char *text;
    const char *shared;
    size_t shared_length;
};

struct http_settings {
    int listener; /* the server closes it, if it opens */
    int stop_fd;
    int64_t idle_ns; /* that a connection has for taking its reply and sending the next request */
    struct http_reply (*answer)(void *context, const char *path);
    void *context;
    pthread_mutex_t *mutex; /* is held from the call of `answer` until the reply has been copied */
};

struct http_server;

/* One thread at a time may use a server. */
struct http_module {
    struct http_server *(*open)(const struct http_settings *settings); /* NULL on failure */
    void (*run)(struct http_server *server); /* until `stop_fd` is readable */
    void (*close)(struct http_server *server);
};

extern const struct http_module ERGTOP_HTTP;
