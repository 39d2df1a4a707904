#include "sources/apple/smc.h"

#include <string.h>

#include "sources/apple/registry.h"

enum {
    MOST_KEYS = 65536
};

struct smc smc_open(const struct apple_library *library)
{
    struct smc smc = {.library = library};
    io_handle service = registry_find(library, "AppleSMC", "AppleSMCKeysEndpoint");
    if (!service)
        service = registry_find(library, "AppleSMC", NULL);
    if (service && library->task &&
        library->IOServiceOpen(service, *library->task, 0, &smc.connection) != 0)
        smc.connection = 0;
    registry_release(library, service);
    return smc;
}

void smc_close(struct smc *smc)
{
    if (smc->connection)
        smc->library->IOServiceClose(smc->connection);
}

static bool ask(const struct smc *smc, struct smc_message question, struct smc_message *answer)
{
    size_t size = sizeof *answer;
    *answer = (struct smc_message){0};
    return smc->connection &&
           smc->library->IOConnectCallStructMethod(smc->connection, SMC_SELECTOR, &question,
                                                   sizeof question, answer, &size) == 0 &&
           answer->result == 0;
}

static uint32_t load_big_endian(const uint8_t *bytes, unsigned width)
{
    uint32_t number = 0;
    for (unsigned i = 0; i < width; i++)
        number = number << 8 | bytes[i];
    return number;
}

uint32_t smc_code_of(const char *name)
{
    return strlen(name) == 4 ? load_big_endian((const uint8_t *)name, 4) : 0;
}

struct smc_name smc_name_of(uint32_t code)
{
    return (struct smc_name){
        {(char)(code >> 24), (char)(code >> 16), (char)(code >> 8), (char)code}};
}

struct smc_key smc_find(const struct smc *smc, const char *name)
{
    struct smc_message answer, question = {.key = smc_code_of(name), .command = SMC_KEY_INFO};
    if (!ask(smc, question, &answer) || answer.size > SMC_VALUE_MAX)
        return (struct smc_key){0};
    return (struct smc_key){question.key, answer.size, answer.type};
}

bool smc_read_bytes(const struct smc *smc, struct smc_key key, uint8_t bytes[SMC_VALUE_MAX])
{
    struct smc_message answer,
        question = {.key = key.code, .size = key.size, .type = key.type, .command = SMC_READ};
    if (!key.size || !ask(smc, question, &answer))
        return false;
    memcpy(bytes, answer.bytes, SMC_VALUE_MAX);
    return true;
}

double smc_read(const struct smc *smc, struct smc_key key)
{
    uint8_t bytes[SMC_VALUE_MAX];
    struct smc_name type = smc_name_of(key.type);
    float real;
    if (!smc_read_bytes(smc, key, bytes))
        return NAN;
    if (text_equal(type.text, "flt ") && key.size == sizeof real)
        return *(const float *)memcpy(&real, bytes, sizeof real);
    if (text_equal(type.text, "fpe2") && key.size == 2)
        return load_big_endian(bytes, key.size) / 4.0;
    return text_after(type.text, "ui") && key.size <= 4 ? (double)load_big_endian(bytes, key.size)
                                                        : NAN;
}

unsigned smc_count_keys(const struct smc *smc)
{
    double count = smc_read(smc, smc_find(smc, "#KEY"));
    return count >= 0 && count <= MOST_KEYS ? (unsigned)count : 0;
}

struct smc_name smc_name_at(const struct smc *smc, unsigned index)
{
    struct smc_message answer, question = {.command = SMC_KEY_AT_INDEX, .index = index};
    return smc_name_of(ask(smc, question, &answer) ? answer.key : 0);
}
