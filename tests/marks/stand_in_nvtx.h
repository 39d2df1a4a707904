/* Marks ranges as NVTX's headers do, through the library that NVTX_INJECTION64_PATH names. */
#pragma once

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* NVTX's callback ids for a push of plain text, and for a pop. */
enum {
    NVTX_PUSH = 9,
    NVTX_POP = 11
};
static void (*nvtx_handlers[NVTX_POP + 1])(void);

static int get_nvtx_module(int module, void (****slots)(void), unsigned *count)
{
    static void (**core[NVTX_POP + 1])(void) = {
        [NVTX_PUSH] = &nvtx_handlers[NVTX_PUSH], [NVTX_POP] = &nvtx_handlers[NVTX_POP]};
    *slots = core;
    *count = NVTX_POP + 1;
    return module == 1;
}

static const void *get_nvtx_table(uint32_t id)
{
    static const struct {
        size_t size;
        int (*get_module)(int module, void (****slots)(void), unsigned *count);
    } table = {sizeof table, get_nvtx_module};
    return id == 1 ? &table : NULL;
}

static void nvtx_push(const char *name)
{
    if (!nvtx_handlers[NVTX_PUSH]) {
        void *library = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_NOW);
        void *address = dlsym(library, "InitializeInjectionNvtx2");
        int (*initialise)(const void *(*get_table)(uint32_t id));
        memcpy(&initialise, &address, sizeof address);
        initialise(get_nvtx_table);
    }
    ((int (*)(const char *))nvtx_handlers[NVTX_PUSH])(name);
}

static void nvtx_pop(void)
{
    ((int (*)(void))nvtx_handlers[NVTX_POP])();
}
