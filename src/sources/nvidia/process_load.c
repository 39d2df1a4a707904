#include "sources/nvidia/process_load.h"

#include <math.h>
#include <stdlib.h>

enum {
    ROW_ROOM = 320 /* the driver's ring has at most 100 notes, of three engines each */
};

static const int64_t SHORTEST_WINDOW_NS = 450 * NS_PER_MS;
static const int64_t KEEP_UP_NS = 4 * NS_PER_S;
static const int64_t FIRST_WINDOW_US = 500000;
static const int64_t HISTORY_US = 10000000;
/* A note that is older than this has been handed over. */
static const int64_t NOTE_DELAY_US = 200000;
static const int64_t CLOCK_SLACK_US = 1000000;
static const double NOTES_PER_S = 6;

struct rows {
    unsigned count;
    struct nv_process_utilization items[ROW_ROOM];
};

static bool fetch_newer_rows(struct nv_caller *caller, uint64_t since_us, struct rows *rows)
{
    struct nv_process_utilization_v2 entries[ROW_ROOM] = {{0}};
    struct nv_processes_utilization request = {
        NV_STRUCT_VERSION(struct nv_processes_utilization, 1), ROW_ROOM, since_us, entries};
    if (!NV_CALL(caller, nvmlDeviceGetProcessesUtilizationInfo, 0, &entries, caller->handle,
                 &request))
        return false;
    rows->count = request.count;
    for (unsigned i = 0; i < ROW_ROOM; i++) {
        const struct nv_process_utilization_v2 *entry = &entries[i];
        rows->items[i] = (struct nv_process_utilization){
            entry->pid, entry->time_us, entry->sm, entry->memory, entry->encoder, entry->decoder};
    }
    return true;
}

/* NOT_FOUND means that no process was busy. */
static bool fetch_rows(struct nv_caller *caller, uint64_t since_us, struct rows *rows)
{
    *rows = (struct rows){.count = ROW_ROOM};
    bool has_rows = NV_CALL(caller, nvmlDeviceGetProcessUtilization, 0, rows, caller->handle,
                            rows->items, &rows->count, since_us);
    if (caller->result == NV_FUNCTION_NOT_FOUND)
        has_rows = fetch_newer_rows(caller, since_us, rows);
    if (!has_rows || rows->count > ROW_ROOM)
        rows->count = 0;
    return has_rows || caller->result == NV_NOT_FOUND;
}

static bool is_sound(const struct nv_process_utilization *row, int64_t since_us, int64_t now_us)
{
    return row->pid && row->sm <= 100 && row->memory <= 100 && row->encoder <= 100 &&
           row->decoder <= 100 && row->time_us > (uint64_t)since_us &&
           row->time_us <= (uint64_t)(now_us + CLOCK_SLACK_US);
}

static struct nv_busy_process *find_or_add(struct nv_load_window *window, unsigned pid)
{
    struct nv_busy_process *process = NV_FIND_PID(&window->processes, pid);
    return process ? process
                   : ARRAY_APPEND(&window->processes, &(struct nv_busy_process){.pid = pid});
}

/* The cursor moves past idle time too, or that would dilute the next mean. */
static int64_t next_cursor_us(const struct rows *rows, int64_t cursor_us, int64_t now_us)
{
    int64_t newest_us = 0;
    bool has_bad_row = false;
    for (const struct nv_process_utilization *row = rows->items; row < rows->items + rows->count;
         row++) {
        if (is_sound(row, cursor_us, now_us))
            newest_us = max_ns(newest_us, min_ns((int64_t)row->time_us, now_us));
        else
            has_bad_row |= row->pid || row->sm;
    }
    if (has_bad_row && !newest_us)
        return cursor_us;
    return max_ns(cursor_us, max_ns(newest_us, now_us - NOTE_DELAY_US));
}

static size_t count_sound_rows(const struct rows *rows, unsigned pid, int64_t since_us,
                               int64_t now_us)
{
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        count += rows->items[i].pid == pid && is_sound(&rows->items[i], since_us, now_us);
    return count;
}

static void add_rows(struct nv_process_load *load, const struct rows *rows, int64_t now_us)
{
    int64_t since_us = load->cursor_us;
    load->cursor_us = next_cursor_us(rows, since_us, now_us);
    double span_s = (double)(load->cursor_us - since_us) / 1e6;
    load->open.span_s += span_s;
    for (const struct nv_process_utilization *row = rows->items;
         span_s > 0 && row < rows->items + rows->count; row++) {
        struct nv_busy_process *process = row->pid ? find_or_add(&load->open, row->pid) : NULL;
        load->open.is_spoilt |= row->pid && !process;
        if (!process)
            continue;
        /* There should be one row for a process; several stand for their mean. */
        size_t sound_count = count_sound_rows(rows, row->pid, since_us, now_us);
        const unsigned percents[NV_LOAD_KINDS] = {row->sm, row->memory, row->encoder, row->decoder};
        process->is_spoilt |= !sound_count;
        for (int kind = 0; kind < NV_LOAD_KINDS && is_sound(row, since_us, now_us); kind++)
            process->busy_s[kind] += percents[kind] / 100.0 * span_s / (double)sound_count;
    }
}

static void empty(struct nv_load_window *window)
{
    window->span_s = 0;
    window->is_spoilt = false;
    window->processes.count = 0;
}

static void poll_driver(struct nv_process_load *load, struct nv_caller *caller, int64_t now_ns)
{
    struct rows rows;
    int64_t now_us = nv_wall_us(caller);
    /* At the start, after the clock has stepped, and once the driver's history has run out. */
    bool starts_afresh = load->cursor_us > now_us || now_us - load->cursor_us > HISTORY_US;
    if (starts_afresh) {
        /* The first figure is of the moments before, so that a command knows who was there. */
        load->cursor_us = load->cursor_us ? now_us : now_us - FIRST_WINDOW_US;
        empty(&load->open);
    }
    load->polled_ns = now_ns;
    load->works = fetch_rows(caller, (uint64_t)load->cursor_us, &rows);
    load->result = caller->result;
    if (load->works && load->cursor_us < now_us)
        add_rows(load, &rows, now_us);
    if (starts_afresh)
        load->cursor_us = now_us;
}

void nv_load_keep_up(struct nv_process_load *load, struct nv_caller *caller, int64_t now_ns)
{
    if (load->works && now_ns - load->polled_ns >= KEEP_UP_NS)
        poll_driver(load, caller, now_ns);
}

static void report_support(const struct nv_process_load *load, struct reading *reading)
{
    reading_put(reading, METRIC_CLIENT_LOAD_WORKS, NULL, load->works);
    if (load->works)
        return;
    bool is_denied = load->result == NV_NO_PERMISSION;
    struct missing_reading missing = {.title = "load per process",
                                      .cause = arena_format(&reading->arena,
                                                            "nvmlDeviceGetProcessUtilization: %s",
                                                            nv_result_text(load->result)),
                                      .remedy = is_denied ? "run ergtop with sudo" : NULL,
                                      .needs_permission = is_denied};
    reading_put_missing(reading, &missing);
}

void nv_load_close_window(struct nv_process_load *load, struct nv_caller *caller,
                          const struct nv_process_list *list, struct reading *reading)
{
    if (!load->cursor_us || reading->time_ns - load->closed_ns >= SHORTEST_WINDOW_NS) {
        poll_driver(load, caller, reading->time_ns);
        struct nv_load_window spare = load->closed;
        load->closed = load->open;
        load->open = spare;
        empty(&load->open);
        load->closed_ns = reading->time_ns;
    }
    ARRAY_EACH(const struct nv_busy_process, process, &load->closed.processes)
        load->pids_agree |= !process->is_spoilt && nv_is_listed(list, process->pid);
    load->pids_agree |= !caller->nvml->os->foreign_pids;
    reading->load_notes_per_s = NOTES_PER_S;
    reading->load_window_s = load->closed.span_s;
    report_support(load, reading);
}

double nv_load_of_strangers(const struct nv_process_load *load, const struct nv_process_list *list)
{
    double ratio = 0;
    ARRAY_EACH(const struct nv_busy_process, process, &load->closed.processes)
        ratio += nv_is_listed(list, process->pid)
                     ? 0
                     : process->busy_s[NV_LOAD_SM] / load->closed.span_s;
    return fmin(ratio, 1);
}

bool nv_load_describe(const struct nv_process_load *load, const struct nv_process_list *list,
                      unsigned pid, struct erg_values *values)
{
    static const char *const engines[NV_LOAD_KINDS] = {
        [NV_LOAD_SM] = "sm", [NV_LOAD_ENCODER] = "enc", [NV_LOAD_DECODER] = "dec"};
    const struct nv_load_window *window = &load->closed;
    const struct nv_busy_process *process = NV_FIND_PID(&window->processes, pid);
    /* Where no row has ever had a listed PID, a stranger's row may be this process's. */
    bool may_be_stranger = !load->pids_agree && nv_load_of_strangers(load, list) > 0;
    if (window->span_s <= 0 || window->is_spoilt ||
        (process ? process->is_spoilt : may_be_stranger))
        return false;
    for (int kind = 0; kind < NV_LOAD_KINDS; kind++)
        values_set(values, kind == NV_LOAD_MEMORY ? METRIC_MEMORY_BUSY : METRIC_ENGINE_BUSY,
                   engines[kind], process ? fmin(process->busy_s[kind] / window->span_s, 1) : 0);
    return true;
}

void nv_load_release(struct nv_process_load *load)
{
    free(load->open.processes.items);
    free(load->closed.processes.items);
    *load = (struct nv_process_load){0};
}
