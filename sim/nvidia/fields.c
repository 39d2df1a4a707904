/* Values that are asked for by number, many in one call. */
#include <math.h>

#include "sim/nvidia/internal.h"

enum {
    FIELD_ENERGY = 83,
    FIELD_NVLINK_COUNT = 91,
    FIELD_POWER_INSTANT = 186,
    IDLE_MEMORY_W = 43,
    LOADED_MEMORY_W = 86
};
#define ALL_LINKS UINT32_MAX

/* The rest of the union holds junk, so a reader must go by the type. */
static void give_32(struct nv_field *field, bool is_supported, double value)
{
    field->result = is_supported ? NV_SUCCESS : NV_NOT_SUPPORTED;
    field->value_type = NV_VALUE_TYPE_UNSIGNED_INT;
    field->value.u64 = 0xA5A5A5A5A5A5A5A5;
    if (is_supported)
        field->value.u32 = (unsigned)lround(value);
}

static void give_64(struct nv_field *field, bool is_supported, unsigned long long value)
{
    field->result = is_supported ? NV_SUCCESS : NV_NOT_SUPPORTED;
    field->value_type = NV_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field->value.u64 = is_supported ? value : 0xA5A5A5A5A5A5A5A5;
}

static void give_power(struct sim_nvidia_card *card, struct nv_field *field)
{
    const struct sim_nvidia_board *board = &card->board;
    bool is_instant = field->id == FIELD_POWER_INSTANT;
    bool exists = sim_nvidia_release(card->driver) >= RELEASE(535, 0) &&
                  (is_instant || board->power_window_ns == NS_PER_S);
    double watts = sim_sensor_read_w(is_instant ? &card->instant_power : &card->power);
    double memory_w = IDLE_MEMORY_W +
                      (LOADED_MEMORY_W - IDLE_MEMORY_W) * sim_nvidia_load_now(card, SIM_NVIDIA_SM);
    if (field->scope == NV_POWER_SCOPE_MODULE)
        give_32(field, exists && board->has_module_power, (watts + SIM_NVIDIA_MODULE_REST_W) * 1e3);
    else if (field->scope == NV_POWER_SCOPE_MEMORY)
        give_32(field, exists && board->has_stacked_memory && !is_instant, memory_w * 1e3);
    else
        give_32(field, exists && !board->lacks_power && !field->scope, watts * 1e3);
    if (exists && is_instant)
        sim_counter_blind(&card->counter, card->erased_by_read_ns);
}

static void give_nvlink_kib(const struct sim_nvidia_card *card, struct nv_field *field,
                            double full_bytes_per_s)
{
    unsigned links = card->board.nvlink_count;
    double kib = card->busy_ns[SIM_NVIDIA_SM] / 1e9 * full_bytes_per_s / 1024;
    if (field->scope == ALL_LINKS)
        give_64(field, links > 0, (uint64_t)kib);
    else
        give_64(field, field->scope < links, links ? (uint64_t)(kib / links) : 0);
}

static void give_field(struct sim_nvidia_card *card, struct nv_field *field)
{
    const struct sim_nvidia_board *board = &card->board;
    switch (field->id) {
    case NV_FI_DEV_ECC_SBE_VOL_TOTAL:
    case NV_FI_DEV_ECC_DBE_VOL_TOTAL:
    case NV_FI_DEV_ECC_SBE_AGG_TOTAL:
    case NV_FI_DEV_ECC_DBE_AGG_TOTAL:
        give_64(field, board->has_ecc, card->ecc_counts[field->id - NV_FI_DEV_ECC_SBE_VOL_TOTAL]);
        break;
    case NV_FI_DEV_REMAPPED_COR:
    case NV_FI_DEV_REMAPPED_UNC:
    case NV_FI_DEV_REMAPPED_PENDING:
    case NV_FI_DEV_REMAPPED_FAILURE:
        give_32(field, board->has_ecc && !card->is_mig_enabled,
                card->remapped_rows[field->id - NV_FI_DEV_REMAPPED_COR]);
        break;
    case NV_FI_DEV_MEMORY_TEMP:
        give_32(field, board->has_stacked_memory, card->gpu->hotspot_mc / 1000);
        break;
    case NV_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT:
        give_32(field, board->lacks_thresholds, 0);
        field->value_type = NV_VALUE_TYPE_SIGNED_INT;
        field->value.i32 = SIM_NVIDIA_SLOWDOWN_MARGIN_C;
        break;
    case FIELD_ENERGY:
        give_64(field, !board->lacks_energy_counter, sim_nvidia_read_counter_mj(card));
        break;
    case FIELD_NVLINK_COUNT:
        give_32(field, true, board->nvlink_count);
        break;
    case NV_FI_DEV_PCIE_REPLAY_COUNTER:
        give_32(field, true, card->pcie_replay_count);
        break;
    case NV_FI_DEV_NVLINK_THROUGHPUT_DATA_TX:
        give_nvlink_kib(card, field, SIM_NVIDIA_NVLINK_TX_BYTES_PER_S);
        break;
    case NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX:
        give_nvlink_kib(card, field, SIM_NVIDIA_NVLINK_RX_BYTES_PER_S);
        break;
    case NV_FI_DEV_POWER_AVERAGE:
    case FIELD_POWER_INSTANT:
        give_power(card, field);
        break;
    default:
        give_32(field, false, 0);
    }
}

static int nvmlDeviceGetFieldValues(nvml_device device, int count, struct nv_field *fields)
{
    struct call call;
    if (!sim_nvml_begin_on(&call, __func__, ON_CARD, device, fields && count > 0))
        return sim_nvml_end(&call);
    for (struct nv_field *field = fields; field < fields + count; field++) {
        give_field(call.card, field);
        field->time_us = (long long)sim_nvidia_wall_us(call.driver, call.driver->sim->now_ns);
        field->latency_us = 0;
        if (call.card->answers_all_ones)
            field->value.u64 = NV_NO_VALUE_64;
    }
    return sim_nvml_end(&call);
}

const struct sim_nvml_function SIM_NVML_FIELDS[] = {EXPORT(nvmlDeviceGetFieldValues, 0), {0}};
