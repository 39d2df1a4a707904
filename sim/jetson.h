/* NVIDIA's Jetson modules: nvgpu or Thor's NVML, and INA3221 monitors that lag and round. */
#pragma once

#include "sim/sim.h"

enum sim_jetson_kind {
    SIM_JETSON_NANO,
    SIM_JETSON_AGX_XAVIER,
    SIM_JETSON_XAVIER_NX,
    SIM_JETSON_AGX_ORIN,
    SIM_JETSON_ORIN_NX,
    SIM_JETSON_ORIN_NANO,
    SIM_JETSON_THOR,
    SIM_JETSON_KINDS
};

#define SIM_JETSON_GPU "/sys/devices/platform/17000000.gpu"
#define SIM_JETSON_HWMON "/sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon1"
#define SIM_JETSON_CLIENTS "/sys/kernel/debug/nvmap/iovmm/clients"

/* The whole machine, with no jobs. A GPU or a CPU that shares a rail with the SoC draws for it. */
struct sim_gpu *sim_add_jetson(struct sim *sim, enum sim_jetson_kind kind);

/* What the module draws beside its GPU and its CPU. */
double sim_jetson_rest_w(enum sim_jetson_kind kind);

void sim_advance_jetson(struct sim *sim, double elapsed_s);

void sim_equip_jetson_nano(struct sim *sim);
void sim_equip_agx_xavier(struct sim *sim);
void sim_equip_xavier_nx(struct sim *sim);
void sim_equip_agx_orin(struct sim *sim);
void sim_equip_orin_nx(struct sim *sim);
void sim_equip_orin_nano(struct sim *sim);
void sim_equip_thor(struct sim *sim);
