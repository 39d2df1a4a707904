/* The kernel's side: the cards, their files, and loading and unloading. */
#include <stdlib.h>
#include <string.h>

#include "sim/nvidia/internal.h"
#include "sources/nvidia/clients.h"

static const int64_t CLOCK_STEP_NS = 100 * NS_PER_MS;
static const double ENERGY_SINCE_BOOT_J = 5e6;

unsigned sim_nvidia_release(const struct sim_nvidia *driver)
{
    char *rest;
    unsigned long major = strtoul(driver->library_version, &rest, 10);
    return (unsigned)RELEASE(major, *rest ? strtoul(rest + 1, NULL, 10) : 0);
}

/* The offset is kept until the wall clock steps, so that one instant always gets one stamp. */
uint64_t sim_nvidia_wall_us(struct sim_nvidia *driver, int64_t time_ns)
{
    struct os *os = &driver->sim->os;
    int64_t offset_ns = os->wall_ns(os) - os->now_ns(os);
    if (llabs(offset_ns - driver->wall_offset_ns) > CLOCK_STEP_NS)
        driver->wall_offset_ns = offset_ns;
    return (uint64_t)((time_ns + driver->wall_offset_ns) / NS_PER_US);
}

static struct sim_nvidia_card *card_of(const struct sim *sim, const struct sim_gpu *gpu)
{
    ARRAY_EACH(struct sim_nvidia_card *const, card, &sim->nvidia->cards) {
        if ((*card)->gpu == gpu)
            return *card;
    }
    return NULL;
}

static void advance(const struct sim *sim, struct sim_gpu *gpu, int64_t from_ns)
{
    struct sim_nvidia_card *card = card_of(sim, gpu);
    if (!card)
        return;
    if (!card->is_measuring) {
        sim_nvidia_start_power(card, from_ns);
        /* A real driver has notes of the jobs from before ergtop began. A test makes its own. */
        from_ns -= sim->has_own_clock ? 0 : 6 * SIM_NVIDIA_LOAD_PERIOD_NS;
        card->next_load_sample_ns = from_ns + SIM_NVIDIA_LOAD_PERIOD_NS / 3;
        for (int engine = 0; engine < SIM_NVIDIA_ENGINES; engine++) {
            card->sampled_busy_ns[engine] =
                card->busy_ns[engine] -
                sim_nvidia_load_now(card, engine) * (double)SIM_NVIDIA_LOAD_PERIOD_NS * 2 / 3;
        }
        card->is_measuring = true;
    }
    sim_nvidia_measure_power(card);
    sim_nvidia_sample_load(card, from_ns);
}

static void open_client(struct sim *sim, const struct sim_client *client)
{
    struct sim_nvidia_card *card = card_of(sim, client->gpu);
    if (card)
        sim_nvidia_open_account(card, client);
}

static void close_client(struct sim *sim, const struct sim_client *client)
{
    struct sim_nvidia_card *card = card_of(sim, client->gpu);
    if (card)
        sim_nvidia_close_account(card, client);
}

static void print_power_state(struct sim *sim, void *gpu, struct buffer *out)
{
    (void)sim;
    buffer_add(out, ((struct sim_gpu *)gpu)->asleep ? "D3cold\n" : "D0\n");
}

static void add_files(struct sim *sim, struct sim_gpu *gpu)
{
    const char *path = gpu->path.text;
    sim_write(sim, PATH("%s/class", path), "0x030000\n");
    sim_show(sim, PATH("%s/power_state", path), print_power_state, gpu);
    sim_link(sim, PATH("/sys/bus/pci/devices/%s", gpu->address.text), path);
    sim_link(sim, PATH("/sys/bus/pci/drivers/nvidia/%s", gpu->address.text), path);
    sim_write(sim, PATH("/dev/nvidia%u", gpu->card), "%s", "")->wakes = gpu;
}

const struct sim_driver SIM_NVIDIA = {
    .name = "nvidia",
    .sleep_delay_ns = 10 * NS_PER_S,
    .own_major = NVIDIA_MAJOR,
    .add_files = add_files,
    .advance = advance,
    .open_client = open_client,
    .close_client = close_client,
};

static void print_module_version(struct sim *sim, void *subject, struct buffer *out)
{
    (void)subject;
    buffer_format(out, "%s\n", sim->nvidia->module_version);
}

static void print_version_banner(struct sim *sim, void *subject, struct buffer *out)
{
    (void)subject;
    buffer_format(
        out,
        "NVRM version: NVIDIA UNIX x86_64 Kernel Module  %s  Mon Dec  8 11:22:45 UTC 2025\n"
        "GCC version:  gcc version 13.3.0\n",
        sim->nvidia->module_version);
}

static void add_module_files(struct sim *sim)
{
    sim_show(sim, "/proc/driver/nvidia/version", print_version_banner, NULL);
    sim_show(sim, "/sys/module/nvidia/version", print_module_version, NULL);
    sim_directory(sim, "/sys/bus/pci/drivers/nvidia");
    sim_write(sim, "/dev/nvidiactl", "%s", "");
}

static void remove_module_files(struct sim *sim)
{
    sim_remove(sim, "/proc/driver/nvidia");
    sim_remove(sim, "/sys/module/nvidia");
    sim_remove(sim, "/sys/bus/pci/drivers/nvidia");
    sim_remove(sim, "/dev/nvidiactl");
}

/* The card stays on the bus. */
static void unbind(struct sim *sim, const struct sim_gpu *gpu)
{
    const struct sim_model *model = gpu->model;
    sim_remove_drm_nodes(sim, gpu);
    sim_remove(sim, PATH("%s/drm", gpu->path.text));
    sim_remove(sim, PATH("%s/driver", gpu->path.text));
    sim_remove(sim, PATH("/dev/nvidia%u", gpu->card));
    sim_write(sim, PATH("%s/uevent", gpu->path.text),
              "PCI_CLASS=30000\nPCI_ID=%04X:%04X\nPCI_SUBSYS_ID=%04X:1020\nPCI_SLOT_NAME=%s\n",
              model->vendor_id, model->device_id, model->board_maker_id, gpu->address.text);
}

void sim_nvidia_unload(struct sim_nvidia *driver)
{
    driver->is_loaded = false;
    driver->is_session_stale = driver->init_count > 0;
    remove_module_files(driver->sim);
    ARRAY_EACH(struct sim_nvidia_card *const, card, &driver->cards)
        unbind(driver->sim, (*card)->gpu);
}

void sim_nvidia_load(struct sim_nvidia *driver)
{
    driver->is_loaded = true;
    add_module_files(driver->sim);
    ARRAY_EACH(struct sim_nvidia_card *const, place, &driver->cards) {
        struct sim_nvidia_card *card = *place;
        sim_plug(driver->sim, card->gpu);
        card->counter.gathered_j = card->counter.shown_j = 0;
        card->load_sample_count = card->accounts.count = 0;
        card->is_lost = false;
    }
}

void sim_nvidia_move_to_wsl(struct sim_nvidia *driver)
{
    struct sim *sim = driver->sim;
    driver->is_wsl = true;
    /* Each distribution is a PID namespace. */
    sim->os.hides_processes = sim->os.foreign_pids = true;
    remove_module_files(sim);
    sim_write(sim, "/dev/dxg", "%s", "");
    ARRAY_EACH(struct sim_nvidia_card *const, card, &driver->cards) {
        struct sim_gpu *gpu = (*card)->gpu;
        unbind(sim, gpu);
        sim_remove(sim, PATH("/sys/bus/pci/devices/%s", gpu->address.text));
        sim_remove(sim, gpu->path.text);
        gpu->has_misc_node = true;
        (*card)->board.lacks_process_load = true;
    }
}

void sim_nvidia_move_to_container(struct sim_nvidia *driver, enum sim_nvidia_pids pids)
{
    driver->pids = pids;
    driver->sim->os.hides_processes = driver->sim->os.foreign_pids = true;
}

void sim_nvidia_seed(struct sim_nvidia *driver, uint64_t seed)
{
    ARRAY_EACH(struct sim_nvidia_card *const, card, &driver->cards)
        (*card)->random_state = seed * SIM_NVIDIA_CARDS + (*card)->gpu->card;
}

struct sim_nvidia *sim_add_nvidia(struct sim *sim, const char *version)
{
    struct sim_nvidia *driver = arena_alloc(&sim->arena, sizeof *driver);
    sim->failed |= !driver;
    if (!driver)
        return NULL;
    sim->nvidia = driver;
    driver->sim = sim;
    driver->module_version = driver->library_version = version;
    driver->is_loaded = true;
    add_module_files(sim);
    sim_nvml_attach(driver);
    return driver;
}

static size_t place_by_address(const struct sim_nvidia *driver, const char *address)
{
    size_t index = 0;
    while (index < driver->cards.count &&
           strcmp(driver->cards.items[index]->gpu->address.text, address) < 0)
        index++;
    return index;
}

struct sim_nvidia_card *sim_nvidia_add_card(struct sim_nvidia *driver,
                                            const struct sim_nvidia_board *board,
                                            const char *address)
{
    if (!driver)
        return NULL;
    struct sim *sim = driver->sim;
    struct sim_nvidia_card *card =
        sim->gpus.count < SIM_NVIDIA_CARDS ? arena_alloc(&sim->arena, sizeof *card) : NULL;
    if (card) {
        card->board = *board;
        card->gpu = sim_add_gpu(sim, &card->board.model, address);
    }
    struct sim_nvidia_card **place =
        card && card->gpu
            ? ARENA_INSERT(&sim->arena, &driver->cards, place_by_address(driver, address))
            : NULL;
    sim->failed |= !place;
    if (!place)
        return NULL;
    *place = card;
    card->driver = driver;
    card->handle.card = card;
    card->account_limit = SIM_NVIDIA_ACCOUNTS;
    card->shortest_counter_gap_ns = INT64_MAX;
    card->random_state = card->gpu->card;
    card->counter.gathered_j = card->counter.shown_j = ENERGY_SINCE_BOOT_J;
    return card;
}
