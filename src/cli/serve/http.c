/* libevent 2.1 neither limits connections nor ends one that trickles, so both are done here. */
#include "cli/serve/http.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>

#include "base/duration.h"

enum {
    LARGEST_WRITE_BYTES = 1 << 20,
    EVERY_METHOD = 0xFFFF
};

struct slot {
    struct evhttp_connection *connection; /* NULL if it is free */
    struct event *deadline;
    uint64_t last_turn;
};

struct http_server {
    struct http_settings settings;
    struct event_base *base;
    struct evhttp *http;
    struct event *stop;
    struct event *admission;
    struct bufferevent *newcomer; /* accepted, and without a slot as yet */
    struct evbuffer *shared;      /* a copy of the latest shared part of a reply */
    uint64_t turn;
    struct slot slots[HTTP_MOST_CONNECTIONS];
};

static void vacate(struct evhttp_connection *connection, void *argument)
{
    (void)connection;
    struct slot *slot = argument;
    event_del(slot->deadline);
    slot->connection = NULL;
    slot->last_turn = 0;
}

static void expire(evutil_socket_t fd, short what, void *slot)
{
    (void)fd, (void)what;
    evhttp_connection_free(((struct slot *)slot)->connection);
}

static void renew(struct http_server *server, struct slot *slot)
{
    int64_t idle_ns = server->settings.idle_ns;
    struct timeval idle = {.tv_sec = idle_ns / NS_PER_S,
                           .tv_usec = (int)(idle_ns % NS_PER_S / NS_PER_US)};
    slot->last_turn = ++server->turn;
    event_add(slot->deadline, &idle);
}

/* Refusing the newcomer would let silent clients shut out the others. */
static struct slot *make_room(struct http_server *server)
{
    struct slot *oldest = server->slots;
    for (struct slot *slot = server->slots; slot < server->slots + HTTP_MOST_CONNECTIONS; slot++)
        oldest = slot->last_turn < oldest->last_turn ? slot : oldest;
    if (oldest->connection)
        evhttp_connection_free(oldest->connection);
    return oldest;
}

/* Before its first request, a connection is known only to its stream's callbacks. */
static void admit_newcomer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct http_server *server = argument;
    if (!server->newcomer)
        return;
    void *connection = NULL;
    bufferevent_getcb(server->newcomer, NULL, NULL, NULL, &connection);
    bufferevent_decref(server->newcomer);
    server->newcomer = NULL;
    if (!connection)
        return;
    struct slot *slot = make_room(server);
    slot->connection = connection;
    evhttp_connection_set_closecb(connection, vacate, slot);
    renew(server, slot);
}

static struct bufferevent *open_stream(struct event_base *base, void *argument)
{
    struct http_server *server = argument;
    admit_newcomer(-1, 0, server);
    struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!stream)
        return NULL;
    bufferevent_setwatermark(stream, EV_READ, 0, (size_t)2 * HTTP_MOST_HEADER_BYTES);
    bufferevent_set_max_single_write(stream, LARGEST_WRITE_BYTES);
    bufferevent_incref(stream);
    server->newcomer = stream;
    event_active(server->admission, 0, 0);
    return stream;
}

/* Added directly, it would get a block as large as the one before it. */
static bool add_copy(struct evbuffer *body, const char *text)
{
    struct evbuffer *copy = evbuffer_new();
    if (!copy)
        return false;
    bool is_added =
        evbuffer_add(copy, text, strlen(text)) == 0 && evbuffer_add_buffer(body, copy) == 0;
    evbuffer_free(copy);
    return is_added;
}

/* Connections send from one copy, which libevent keeps for as long as any of them needs it. */
static bool add_shared(struct evbuffer *body, struct evbuffer *copy, const char *bytes,
                       size_t length)
{
    if (!length)
        return true;
    if (evbuffer_get_length(copy) != length ||
        memcmp(evbuffer_pullup(copy, -1), bytes, length) != 0) {
        evbuffer_drain(copy, evbuffer_get_length(copy));
        if (evbuffer_add(copy, bytes, length) != 0)
            return false;
    }
    return evbuffer_add_buffer_reference(body, copy) == 0;
}

static void send_reply(struct evhttp_request *request, const struct http_reply *reply,
                       bool is_whole)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    char length[24];
    snprintf(length, sizeof length, "%zu", is_whole ? evbuffer_get_length(body) : 0);
    evhttp_add_header(headers, "Content-Type", reply->content_type);
    evhttp_add_header(headers, "Content-Length", length);
    if (!is_whole || evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
        evbuffer_drain(body, evbuffer_get_length(body));
    evhttp_send_reply(request, is_whole ? reply->status : HTTP_INTERNAL, NULL, NULL);
}

static struct http_reply find_reply(const struct http_server *server,
                                    struct evhttp_request *request)
{
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
        return (struct http_reply){HTTP_BADMETHOD, "text/plain",
                                   .text = "Only GET and HEAD are allowed.\n"};
    }
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    return server->settings.answer(server->settings.context, path ? path : "");
}

static void handle(struct evhttp_request *request, void *argument)
{
    struct http_server *server = argument;
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    for (struct slot *slot = server->slots; slot < server->slots + HTTP_MOST_CONNECTIONS; slot++) {
        if (slot->connection == connection)
            renew(server, slot);
    }
    pthread_mutex_lock(server->settings.mutex);
    struct http_reply reply = find_reply(server, request);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    bool is_whole = add_shared(body, server->shared, reply.shared, reply.shared_length) &&
                    add_copy(body, reply.text);
    pthread_mutex_unlock(server->settings.mutex);
    send_reply(request, &reply, is_whole);
    /* Reading waits until the reply is out, or a client that has closed its side would lose it. */
    bufferevent_disable(evhttp_connection_get_bufferevent(connection), EV_READ);
}

static void stop(evutil_socket_t fd, short what, void *base)
{
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

static void free_event(struct event *event)
{
    if (event)
        event_free(event);
}

static void close_server(struct http_server *server)
{
    admit_newcomer(-1, 0, server);
    if (server->http)
        evhttp_free(server->http);
    for (struct slot *slot = server->slots; slot < server->slots + HTTP_MOST_CONNECTIONS; slot++)
        free_event(slot->deadline);
    free_event(server->admission);
    free_event(server->stop);
    if (server->shared)
        evbuffer_free(server->shared);
    if (server->base)
        event_base_free(server->base);
    free(server);
}

static bool make_events(struct http_server *server)
{
    struct event_base *base = server->base;
    for (struct slot *slot = server->slots; slot < server->slots + HTTP_MOST_CONNECTIONS; slot++) {
        if (!(slot->deadline = event_new(base, -1, 0, expire, slot)))
            return false;
    }
    server->admission = event_new(base, -1, 0, admit_newcomer, server);
    server->stop = event_new(base, server->settings.stop_fd, EV_READ, stop, base);
    return server->admission && server->stop && event_add(server->stop, NULL) == 0;
}

static bool start_listening(struct http_server *server)
{
    if (!(server->http = evhttp_new(server->base)))
        return false;
    evhttp_set_max_headers_size(server->http, HTTP_MOST_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, 0);
    /* libevent's own refusal would be 501, without the methods that are allowed. */
    evhttp_set_allowed_methods(server->http, EVERY_METHOD);
    evhttp_set_bevcb(server->http, open_stream, server);
    evhttp_set_gencb(server->http, handle, server);
    return evhttp_accept_socket(server->http, server->settings.listener) == 0;
}

static struct http_server *open_server(const struct http_settings *settings)
{
    struct http_server *server = calloc(1, sizeof *server);
    if (!server)
        return NULL;
    server->settings = *settings;
    server->base = event_base_new();
    server->shared = evbuffer_new();
    if (server->base && server->shared && make_events(server) && start_listening(server))
        return server;
    close_server(server);
    return NULL;
}

static void run_server(struct http_server *server)
{
    event_base_dispatch(server->base);
}

const struct http_module ERGTOP_HTTP = {open_server, run_server, close_server};
