#include "cli/hosts/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/self.h"

enum {
    BLOCK_BYTES = 1 << 16,
    LEAST_PIPE_BYTES = 1 << 14,
    MOST_COMPLAINT_BYTES = 2048
};

static void become_child(pid_t parent, int output_fd, int error_fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    self_end_with_parent();
    if (getppid() != parent || setsid() < 0 || dup2(output_fd, STDOUT_FILENO) < 0 ||
        dup2(error_fd, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

bool feed_start(struct feed *feed, int (*run)(const void *argument), const void *argument)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    bool has_pipes = !descriptors_open_pipe(output, 0) && !descriptors_open_pipe(errors, 0) &&
                     !fcntl(output[0], F_SETFL, O_NONBLOCK) &&
                     !fcntl(errors[0], F_SETFL, O_NONBLOCK);
    pid_t parent = getpid(), pid = has_pipes ? fork() : -1;
    if (pid == 0) {
        close(output[0]);
        become_child(parent, output[1], errors[1]);
        _exit(run(argument));
    }
    buffer_clear(&feed->complaint);
    if (pid < 0) {
        buffer_format(&feed->complaint, "cannot start a process: %s", strerror(errno));
        close_if_open(output[0]);
        close_if_open(errors[0]);
    }
    close_if_open(output[1]);
    close_if_open(errors[1]);
    feed->pid = pid < 0 ? 0 : pid;
    feed->output_fd = output[0];
    feed->error_fd = errors[0];
    feed->exit_status = -1;
    feed->skipped_bytes = 0;
    *feed->chatter = '\0';
    return pid > 0;
}

/* Its number stays its own until it is waited for, so the signals can reach no stranger. */
void feed_stop(struct feed *feed)
{
    if (!feed->pid)
        return;
    kill(feed->pid, SIGKILL);
    kill(-feed->pid, SIGKILL);
    while (waitpid(feed->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(feed->output_fd);
    close(feed->error_fd);
    buffer_release(&feed->waiting);
    feed->pid = 0;
    feed->is_behind = false;
}

void feed_release(struct feed *feed)
{
    feed_stop(feed);
    buffer_release(&feed->complaint);
}

static bool give_up(struct feed *feed, const char *cause)
{
    buffer_clear(&feed->complaint);
    buffer_add(&feed->complaint, cause);
    feed_stop(feed);
    return false;
}

static void read_complaint(struct feed *feed)
{
    char block[BLOCK_BYTES];
    ssize_t length = read(feed->error_fd, block, sizeof block);
    if (length > 0)
        buffer_add_bytes(&feed->complaint, block, (size_t)length);
    if (feed->complaint.length > MOST_COMPLAINT_BYTES)
        buffer_drop_start(&feed->complaint, feed->complaint.length - MOST_COMPLAINT_BYTES);
}

/* A banner or a shell may have written anything before a record, even on its line. */
static bool take_line(struct feed *feed, const char *line, size_t length)
{
    static const char opening[] = "{\"format\"";
    const char *start = memmem(line, length, opening, strlen(opening));
    struct record *record =
        start ? reader_take_line(feed->reader, start, length - (size_t)(start - line)) : NULL;
    if (record) {
        feed->skipped_bytes = 0;
        *feed->chatter = '\0';
        /* Its last words are no answer to the records that it wrote before them. */
        if (feed->exit_status < 0)
            buffer_clear(&feed->complaint);
        feed->receive(feed->context, record);
        return true;
    }
    feed->skipped_bytes += length + 1;
    if (!start && length > 1)
        text_format(feed->chatter, sizeof feed->chatter, "%.*s", (int)(length < 120 ? length : 120),
                    line);
    return !start || !reader_failed(feed->reader);
}

static bool take_block(struct feed *feed, const char *block, size_t length)
{
    struct buffer *waiting = &feed->waiting;
    for (const char *end; (end = memchr(block, '\n', length));) {
        buffer_add_bytes(waiting, block, (size_t)(end - block));
        if (!take_line(feed, buffer_text(waiting), waiting->length))
            return give_up(feed, buffer_text(&feed->reader->error));
        buffer_clear(waiting);
        length -= (size_t)(end + 1 - block);
        block = end + 1;
    }
    buffer_add_bytes(waiting, block, length);
    if (waiting->failed)
        return give_up(feed, strerror(ENOMEM));
    if (feed->skipped_bytes + waiting->length > feed->most_bytes)
        return give_up(feed, TEXT("it sent %zu MiB without a sample", feed->most_bytes >> 20));
    return true;
}

/* What it has started may keep its pipes open, so their end is no sign. */
static bool find_exit(struct feed *feed)
{
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)feed->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && !end.si_pid)
        return false;
    feed->exit_status = end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
    return true;
}

bool feed_read(struct feed *feed)
{
    char block[BLOCK_BYTES];
    bool has_exited = find_exit(feed);
    read_complaint(feed);
    ssize_t length = read(feed->output_fd, block, sizeof block);
    if (length <= 0 && has_exited) {
        feed_stop(feed);
        return false;
    }
    bool goes_on = length <= 0 || take_block(feed, block, (size_t)length);
    feed->is_behind = goes_on && (has_exited || length == BLOCK_BYTES ||
                                  (length >= LEAST_PIPE_BYTES && feed->waiting.length));
    return goes_on;
}

const char *feed_last_words(struct feed *feed)
{
    if (feed->complaint.length)
        text_trim_end(feed->complaint.bytes);
    text_trim_end(feed->chatter);
    const char *text = buffer_text(&feed->complaint), *last_line = strrchr(text, '\n');
    if (last_line)
        return last_line + 1;
    return *text ? text : feed->chatter;
}
