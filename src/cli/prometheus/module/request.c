/* The requests, with libcurl. No redirect is followed, so a token goes to one address alone. */
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/prometheus/module/reply.h"

enum {
    MOST_TOKEN_BYTES = 16384,
    TELLING_TOKEN_BYTES = 8,
    CONNECT_LIMIT_MS = 10000,
    STOP_CHECK_MS = 100
};

struct prometheus {
    CURLM *transfers;
    CURL *curl;
    CURLU *url;
    char *name;
    struct curl_slist *headers;
    char token_start[TELLING_TOKEN_BYTES + 1];
    char curl_error[CURL_ERROR_SIZE];
    struct reply reply;
    struct short_text body_start;
};

static void close_client(struct prometheus *client)
{
    curl_easy_cleanup(client->curl);
    curl_multi_cleanup(client->transfers);
    curl_url_cleanup(client->url);
    curl_slist_free_all(client->headers);
    curl_free(client->name);
    free(client);
}

static struct short_text url_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, 0);
    struct short_text text = short_text("%s", part ? part : "");
    curl_free(part);
    return text;
}

static bool name_url(struct prometheus *client)
{
    CURLU *shown = curl_url_dup(client->url);
    bool is_named = shown && !curl_url_set(shown, CURLUPART_USER, NULL, 0) &&
                    !curl_url_set(shown, CURLUPART_PASSWORD, NULL, 0) &&
                    !curl_url_set(shown, CURLUPART_QUERY, NULL, 0) &&
                    !curl_url_get(shown, CURLUPART_URL, &client->name, 0);
    curl_url_cleanup(shown);
    if (is_named && strchr(client->name, '\0')[-1] == '/')
        strchr(client->name, '\0')[-1] = '\0';
    return is_named;
}

/* The message leaves the text out, as a password could be anywhere in it. */
static bool set_url(struct prometheus *client, const char *text, struct buffer *error)
{
    bool is_url = !curl_url_set(client->url, CURLUPART_URL, text, CURLU_GUESS_SCHEME) &&
                  text_lists("http https", ' ', url_part(client->url, CURLUPART_SCHEME).text) &&
                  !strchr(url_part(client->url, CURLUPART_PATH).text, '@') &&
                  !*url_part(client->url, CURLUPART_FRAGMENT).text && name_url(client);
    struct short_text path = url_part(client->url, CURLUPART_PATH);
    const char *slash = *text_base_name(path.text) ? "/" : "";
    if (is_url &&
        !curl_url_set(client->url, CURLUPART_PATH, TEXT("%s%sapi/v1/query", path.text, slash), 0))
        return true;
    buffer_add(error, "option '--prometheus' needs an address such as http://localhost:9090");
    return false;
}

/* A file can be a pipe, and may begin with the mark that Windows puts before UTF-8. */
static const char *read_token(const char *path, char *token, size_t size, struct buffer *error)
{
    FILE *file = fopen(path, "re");
    token[file ? fread(token, 1, size - 1, file) : 0] = '\0';
    bool has_failed = !file || ferror(file);
    if (has_failed)
        buffer_format(error, "cannot read the token in '%s': %s", path, strerror(errno));
    if (file)
        fclose(file);
    if (has_failed)
        return NULL;
    return text_after(token, "\xEF\xBB\xBF") ? token + 3 : token;
}

static bool is_token(const char *text)
{
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    return length && length <= MOST_TOKEN_BYTES && !text[length];
}

static bool set_token(struct prometheus *client, const char *path, struct buffer *error)
{
    char text[2 * MOST_TOKEN_BYTES], header[sizeof text + 32];
    const char *given =
        path ? read_token(path, text, sizeof text, error) : getenv(PROMETHEUS_TOKEN_VARIABLE);
    if (!given || (!path && !*given))
        return !path;
    text_copy(text, sizeof text, given + strspn(given, " \t\r\n"));
    text_trim_end(text);
    if (!is_token(text)) {
        buffer_format(error, "'%s' must hold just the token: one word of ASCII, of at most 16 KiB",
                      path ? path : PROMETHEUS_TOKEN_VARIABLE);
        return false;
    }
    text_copy(client->token_start, sizeof client->token_start, text);
    text_format(header, sizeof header, "Authorization: Bearer %s", text);
    client->headers = curl_slist_append(NULL, header);
    if (!client->headers)
        buffer_add(error, strerror(ENOMEM));
    return client->headers != NULL;
}

static size_t take_bytes(char *bytes, size_t one, size_t length, void *context)
{
    struct prometheus *client = context;
    if (!*client->body_start.text)
        text_format(client->body_start.text, sizeof client->body_start.text, "%.*s",
                    (int)(length < 200 ? length : 200), bytes);
    return reply_add(&client->reply, bytes, length) ? one * length : 0;
}

static void configure(struct prometheus *client)
{
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_CURLU, client->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "ergtop/" ERGTOP_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_LIMIT_MS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    const char *authorities = getenv("SSL_CERT_FILE");
    if (authorities && *authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    /* A proxy has another localhost, and compressing for this one only takes time. */
    if (text_lists("localhost 127.0.0.1 [::1]", ' ', url_part(client->url, CURLUPART_HOST).text))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    else
        curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
}

static struct prometheus *open_client(const char *url, const char *token_file, struct buffer *error)
{
    struct prometheus *client = calloc(1, sizeof *client);
    if (client) {
        client->curl = curl_easy_init();
        client->transfers = curl_multi_init();
        client->url = curl_url();
    }
    if (!client || !client->curl || !client->transfers || !client->url) {
        buffer_add(error, "cannot start libcurl");
    } else if (set_url(client, url, error) && set_token(client, token_file, error)) {
        configure(client);
        return client;
    }
    if (client)
        close_client(client);
    return NULL;
}

static bool set_form(struct prometheus *client, const struct prometheus_query *query)
{
    struct buffer form = {0};
    char *escaped = curl_easy_escape(client->curl, query->text, 0);
    int64_t limit_ms = (int64_t)(query->limit_s * 1000) + 1;
    buffer_format(&form, "query=%s&timeout=%" PRId64 "ms", escaped ? escaped : "", limit_ms);
    if (query->time_ms)
        buffer_format(&form, "&time=%" PRId64 ".%03d", query->time_ms / 1000,
                      (int)(query->time_ms % 1000));
    bool is_set = escaped && !form.failed &&
                  !curl_easy_setopt(client->curl, CURLOPT_COPYPOSTFIELDS, form.bytes) &&
                  !curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, (long)limit_ms);
    curl_free(escaped);
    buffer_release(&form);
    return is_set;
}

static CURLcode transfer(struct prometheus *client, const atomic_bool *stop)
{
    int running = 1, left;
    CURLMcode error = curl_multi_add_handle(client->transfers, client->curl);
    while (!error && running && !(stop && *stop)) {
        error = curl_multi_perform(client->transfers, &running);
        if (!error && running)
            error = curl_multi_poll(client->transfers, NULL, 0, STOP_CHECK_MS, NULL);
    }
    const CURLMsg *message = curl_multi_info_read(client->transfers, &left);
    CURLcode unfinished = error ? CURLE_FAILED_INIT : CURLE_ABORTED_BY_CALLBACK;
    CURLcode code = message ? message->data.result : unfinished;
    curl_multi_remove_handle(client->transfers, client->curl);
    return code;
}

/* A proxy's refusal may quote the request. */
static void add_its_words(const struct prometheus *client, const char *text, struct buffer *error)
{
    int length = (int)strcspn(text, "\r\n");
    if (length && !(*client->token_start && strstr(text, client->token_start)))
        buffer_format(error, ": %.*s", length, text);
}

static enum prometheus_outcome explain_status(const struct prometheus *client, long status,
                                              struct buffer *error)
{
    const char *said = client->reply.error.text, *body = client->body_start.text;
    buffer_format(error, "%s answered with status %ld", client->name, status);
    add_its_words(client, *said || strchr("<{", *body) ? said : body, error);
    if (status == 401 || status == 403)
        buffer_add(error, client->headers ? "; check the token"
                                          : "; give a token with --token-file or in "
                                            "the variable " PROMETHEUS_TOKEN_VARIABLE);
    if (status / 100 == 3)
        buffer_add(error, "; ergtop follows no redirect, so give the final address");
    bool is_too_large = status == 504 || strstr(said, "too many samples") ||
                        strstr(said, "timed out") || strstr(said, "deadline exceeded");
    return is_too_large ? PROMETHEUS_TOO_LARGE : PROMETHEUS_FAILED;
}

static enum prometheus_outcome judge(struct prometheus *client, CURLcode code, struct buffer *error)
{
    struct reply *reply = &client->reply;
    long status = 0, sent_bytes = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    if (reply->is_ended || code == CURLE_ABORTED_BY_CALLBACK)
        return PROMETHEUS_FAILED;
    if (status >= 300 || *reply->error.text)
        return explain_status(client, status, error);
    if (code && !reply->is_damaged) {
        buffer_format(error, "cannot ask %s: %s", client->name,
                      *client->curl_error ? client->curl_error : curl_easy_strerror(code));
        bool is_slow = code == CURLE_OPERATION_TIMEDOUT && sent_bytes;
        return is_slow ? PROMETHEUS_TOO_LARGE : PROMETHEUS_FAILED;
    }
    if (!reply_finish(reply) || !reply->is_success || !reply->is_vector) {
        buffer_format(error, "%s did not answer as Prometheus does", client->name);
        return PROMETHEUS_FAILED;
    }
    if (!*reply->warning.text)
        return PROMETHEUS_DONE;
    buffer_format(error, "%s gave only part of its data", client->name);
    add_its_words(client, reply->warning.text, error);
    return PROMETHEUS_FAILED;
}

static enum prometheus_outcome ask(struct prometheus *client, const struct prometheus_query *query,
                                   struct buffer *error)
{
    client->curl_error[0] = client->body_start.text[0] = '\0';
    enum prometheus_outcome outcome = PROMETHEUS_FAILED;
    if (reply_open(&client->reply, query) && set_form(client, query))
        outcome = judge(client, transfer(client, query->stop), error);
    else
        buffer_add(error, strerror(ENOMEM));
    reply_close(&client->reply);
    return outcome;
}

static const char *name_of(const struct prometheus *client)
{
    return client->name;
}

const struct prometheus_module ERGTOP_PROMETHEUS = {open_client, ask, name_of, close_client};
