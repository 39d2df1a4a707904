/* A CUDA program on the stand-in driver, which does what the lines of its input say. */
#include <dlfcn.h>
#include <ergtop.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "plugins/cupti/abi.h"
#include "sim/kernel_launch.h"
#include "stand_in.h"
#include "tests/marks/stand_in_nvtx.h"
#include "tests/unit/support_schedule.h"

enum {
    MOST_NAMES = 1024
};

static const double IDLE_W = 70;
static const double MOST_ABOVE_IDLE_W = 310;

static int64_t origin_ns;
static uint32_t last_correlation;

static int64_t next_number(char **rest)
{
    int64_t number = strtoll(*rest, rest, 10);
    *rest += **rest == ' ';
    return number;
}

static const char *keep(const char *name)
{
    static char *names[MOST_NAMES];
    size_t i = 0;
    while (names[i] && strcmp(names[i], name) != 0)
        i++;
    return names[i] ? names[i] : (names[i] = strdup(name));
}

/* "KIND DEVICE CORRELATION FROM_NS LENGTH_NS NAME". It has no times if it is from before the
 * origin. */
static void add_work(char *rest)
{
    struct stand_in_work work;
    work.kind = (uint32_t)next_number(&rest);
    work.device = (uint32_t)next_number(&rest);
    work.correlation = (uint32_t)next_number(&rest);
    work.from_ns = origin_ns + next_number(&rest);
    work.to_ns = work.from_ns + next_number(&rest);
    work.name = keep(rest);
    if (work.from_ns < origin_ns)
        work.from_ns = work.to_ns = 0;
    stand_in_add(work);
}

static void launch(const char *name, int64_t from_ns, int64_t to_ns)
{
    stand_in_call("cuLaunchKernel", ++last_correlation);
    stand_in_add((struct stand_in_work){CU_ACTIVITY_KIND_CONCURRENT_KERNEL, 0, last_correlation,
                                        from_ns, to_ns, name});
}

/* Launches each kernel on `--demo=kernels` well before it runs, and prints their true joules. */
static void follow_schedule(int64_t length_ns)
{
    FILE *gpu = fopen(getenv(LAUNCHES_VARIABLE), "ab");
    if (!gpu)
        abort();
    struct kernel_schedule schedule = {0};
    double true_j[SCHEDULE_KERNELS] = {0};
    int64_t start_ns = clock_monotonic_ns();
    for (schedule_seek(&schedule, start_ns); schedule.to_ns < start_ns + length_ns;) {
        schedule_seek(&schedule, schedule.to_ns);
        const struct scheduled_kernel *kernel = &SCHEDULED_KERNELS[schedule.kernel];
        clock_wait_until(schedule.from_ns - 400 * NS_PER_MS, -1);
        struct kernel_launch work = {schedule.from_ns, schedule.to_ns,
                                     kernel->effort * MOST_ABOVE_IDLE_W};
        if (fwrite(&work, sizeof work, 1, gpu) != 1 || fflush(gpu) != 0)
            abort();
        nvtx_push(kernel->effort > 0.5 ? "hot" : "cool");
        launch(kernel->name, work.from_ns, work.to_ns);
        nvtx_pop();
        true_j[schedule.kernel] +=
            (IDLE_W + work.above_idle_w) * seconds_of(work.to_ns - work.from_ns);
    }
    fclose(gpu);
    clock_wait_until(schedule.to_ns, -1);
    for (int i = 0; i < SCHEDULE_KERNELS; i++)
        printf("%s %.3f\n", SCHEDULED_KERNELS[i].name, true_j[i]);
}

/* Kernels of 1 us that have just ended. */
static void launch_many(int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t now_ns = clock_monotonic_ns();
        nvtx_push("many");
        launch(i % 2 ? "_Z3oddv" : "even", now_ns - NS_PER_US, now_ns);
        nvtx_pop();
    }
}

static void await_records(int64_t count)
{
    while (stand_in_tracer.delivered_count < count)
        usleep(1000);
}

static void print_peak_memory(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

static void exit_in_child(void)
{
    if (!fork())
        exit(0);
    wait(NULL);
}

static char *after(char *line, const char *word)
{
    return strncmp(line, word, strlen(word)) == 0 ? line + strlen(word) : NULL;
}

static bool use_gpu(char *line)
{
    char *rest;
    if (after(line, "start")) {
        stand_in_start();
        origin_ns = clock_monotonic_ns();
    } else if ((rest = after(line, "call "))) {
        uint32_t correlation = (uint32_t)next_number(&rest);
        stand_in_call(rest, correlation);
    } else if ((rest = after(line, "work "))) {
        add_work(rest);
    } else if ((rest = after(line, "schedule "))) {
        follow_schedule(next_number(&rest));
    } else if ((rest = after(line, "many "))) {
        launch_many(next_number(&rest));
    } else if ((rest = after(line, "await "))) {
        await_records(next_number(&rest));
    } else {
        return false;
    }
    return true;
}

static void act(char *line)
{
    char *rest;
    if ((rest = after(line, "push ")))
        nvtx_push(rest);
    else if (after(line, "pop"))
        nvtx_pop();
    else if ((rest = after(line, "begin ")))
        erg_region_begin(rest);
    else if (after(line, "end"))
        erg_region_end();
    else if ((rest = after(line, "until ")))
        clock_wait_until(origin_ns + next_number(&rest), -1);
    else if ((rest = after(line, "load ")))
        puts(dlopen(rest, RTLD_NOW) ? "loaded" : dlerror());
    else if (after(line, "delivered"))
        printf("%ld\n", stand_in_tracer.delivered_count);
    else if (after(line, "memory"))
        print_peak_memory();
    else if (after(line, "fork"))
        exit_in_child();
    else if (after(line, "kill"))
        raise(SIGKILL);
    else
        abort();
}

int main(void)
{
    char line[16384];
    setvbuf(stdout, NULL, _IOLBF, 0);
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        if (!use_gpu(line))
            act(line);
    }
    return 0;
}
