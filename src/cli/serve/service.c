#include "cli/serve/service.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/os/self.h"
#include "base/output.h"
#include "formats/write/prometheus.h"

enum {
    STATUS_OK = 200,
    STATUS_NOT_FOUND = 404,
    STATUS_UNAVAILABLE = 503
};

/* Sampling has stopped once a sample is this much overdue. Hung drivers hold one up for less. */
static const double LONGEST_DELAY_S = 30;

static struct http_reply plain(int status, const char *text)
{
    return (struct http_reply){status, "text/plain", .text = text};
}

static struct http_reply answer(void *context, const char *path)
{
    struct service *service = context;
    if (!text_equal(path, "/metrics") && !text_equal(path, "/json") &&
        !text_equal(path, "/healthz"))
        return plain(STATUS_NOT_FOUND, "ergtop answers /metrics, /json and /healthz.\n");
    if (!service->has_sample)
        return plain(STATUS_UNAVAILABLE, "There is no sample yet.\n");
    if (text_equal(path, "/json"))
        return (struct http_reply){STATUS_OK, "application/json", "", service->json.bytes,
                                   service->json.length};
    double age_s = seconds_of(clock_monotonic_ns() - service->published_ns);
    if (text_equal(path, "/healthz"))
        return age_s < service->exporter.settings.interval_s + LONGEST_DELAY_S
                   ? plain(STATUS_OK, "ok\n")
                   : plain(STATUS_UNAVAILABLE, "Sampling has stopped.\n");
    buffer_clear(&service->ages);
    exporter_write_ages(&service->exporter, age_s, &service->ages);
    if (service->ages.failed)
        return plain(STATUS_UNAVAILABLE, "There is not enough memory.\n");
    return (struct http_reply){STATUS_OK, PROMETHEUS_CONTENT_TYPE, buffer_text(&service->ages),
                               service->metrics.bytes, service->metrics.length};
}

static const struct http_module *load_module(void)
{
    struct buffer error = {0};
    const struct http_module *module =
        self_load_module(HTTP_MODULE_FILE, HTTP_MODULE_SYMBOL, &error);
    if (!module)
        print_error("'serve' lacks its web server, which needs libevent: %s", buffer_text(&error));
    buffer_release(&error);
    return module;
}

static void run_server(void *job)
{
    struct service *service = job;
    service->module->run(service->server);
}

/* Gives 0 or a negative errno. The server takes the listener's socket. */
static int open_server(struct service *service, double idle_s)
{
    int error = waker_open(&service->stop);
    if (error)
        return error;
    struct http_settings settings = {
        service->listener.fd, service->stop.read_fd, ns_of(idle_s), answer, service,
        &service->mutex};
    service->server = service->module->open(&settings);
    if (service->server)
        return 0;
    error = errno ? -errno : -ENOMEM;
    waker_close(&service->stop);
    return error;
}

int service_open(struct service *service, const struct service_settings *settings)
{
    *service = (struct service){.module = load_module(), .mutex = PTHREAD_MUTEX_INITIALIZER};
    exporter_init(&service->exporter, &settings->exporter);
    if (!service->module)
        return EXIT_FAILURE;
    int status = listener_open(&service->listener, settings->address);
    if (status)
        return status;
    int error = open_server(service, settings->idle_s);
    if (error)
        close(service->listener.fd);
    else
        error = worker_create(run_server, NULL, service, &service->worker);
    if (error)
        return FAIL_WITH("cannot start the web server: %s", strerror(-error));
    worker_start(service->worker);
    return EXIT_SUCCESS;
}

int service_publish(struct service *service, struct erg_snapshot *snapshot)
{
    pthread_mutex_lock(&service->mutex);
    buffer_clear(&service->metrics);
    buffer_clear(&service->json);
    bool is_written = exporter_add(&service->exporter, snapshot, &service->metrics, &service->json);
    service->has_sample = is_written;
    service->published_ns = clock_monotonic_ns();
    pthread_mutex_unlock(&service->mutex);
    return is_written ? EXIT_SUCCESS : FAIL_WITH("%s", strerror(ENOMEM));
}

void service_close(struct service *service)
{
    if (service->worker) {
        waker_wake(&service->stop);
        worker_wait(service->worker, INT64_MAX, NULL);
        worker_dismiss(service->worker, clock_monotonic_ns() + NS_PER_S);
    }
    if (service->server) {
        service->module->close(service->server);
        waker_close(&service->stop);
    }
    buffer_release(&service->metrics);
    buffer_release(&service->json);
    exporter_release(&service->exporter);
    buffer_release(&service->ages);
    pthread_mutex_destroy(&service->mutex);
}
