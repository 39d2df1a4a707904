#include "cli/tui/layout/facts.h"

#include <math.h>
#include <string.h>

#include "cli/tui/state/figures.h"
#include "cli/tui/state/rows.h"

/* These come first, in short. Every other metric follows under its title in the metric table. */
struct lead {
    enum metric metric;
    enum metric limit; /* METRIC_COUNT for none */
    const char *word;  /* after the value's name; NULL ends a list */
    bool is_always_there;
};

static const struct lead DEVICE_LEADS[] = {
    {METRIC_WARNINGS, METRIC_COUNT, "warnings", false},
    {METRIC_XID_COUNT, METRIC_COUNT, "Xid errors", false},
    {METRIC_BUSY, METRIC_COUNT, "load", true},
    {METRIC_ENGINE_BUSY, METRIC_COUNT, "", false},
    {METRIC_MEMORY_USED, METRIC_MEMORY_TOTAL, "memory", false},
    {METRIC_SWAP_USED, METRIC_SWAP_TOTAL, "swap", false},
    {METRIC_POWER, METRIC_POWER_LIMIT, "power", true},
    {METRIC_ENERGY, METRIC_COUNT, "energy", true},
    {METRIC_FREQUENCY, METRIC_FREQUENCY_MAX, "clock", false},
    {METRIC_THROTTLE, METRIC_COUNT, "throttled by", false},
    {METRIC_DOMAIN_POWER, METRIC_COUNT, "power", false},
    {METRIC_TEMPERATURE, METRIC_COUNT, "temperature", false},
    {METRIC_FAN, METRIC_COUNT, "speed", false},
    {METRIC_FAN_DUTY, METRIC_COUNT, "duty", false},
    {METRIC_ECC_ERRORS, METRIC_COUNT, "ECC errors", false},
    {METRIC_HELD_IDLE_TIME, METRIC_COUNT, "held but idle for", false},
    {0}};

static const struct lead CLIENT_LEADS[] = {
    {METRIC_PID, METRIC_COUNT, "PID", true},
    {METRIC_USER, METRIC_COUNT, "user", true},
    {METRIC_JOB, METRIC_COUNT, "job", false},
    {METRIC_POD_NAMESPACE, METRIC_COUNT, "namespace", false},
    {METRIC_POD_NAME, METRIC_COUNT, "pod", false},
    {METRIC_CONTAINER_NAME, METRIC_COUNT, "container", false},
    {METRIC_BUSY, METRIC_COUNT, "load", true},
    {METRIC_ENGINE_BUSY, METRIC_COUNT, "", false},
    {METRIC_MEMORY_RESIDENT, METRIC_MEMORY_TOTAL, "resident", false},
    {METRIC_POWER, METRIC_COUNT, "power", true},
    {METRIC_ENERGY, METRIC_COUNT, "energy", true},
    {METRIC_CPU, METRIC_COUNT, "CPU use", true},
    {METRIC_LIFETIME_BUSY, METRIC_COUNT, "lifetime load", false},
    {METRIC_MEMORY_PEAK, METRIC_COUNT, "peak", false},
    {METRIC_RUN_TIME, METRIC_COUNT, "run time", false},
    {0}};

const char *const TOPIC_NAMES[TOPIC_COUNT] = {"Process",          "Load",     "Memory",     "Power",
                                              "Clocks",           "Sensors",  "Health",     "Links",
                                              "Shares of energy", "Identity", "Diagnostics"};

/* Each holds from its metric on, in the order of the metric table. */
static const struct {
    enum metric first;
    enum topic topic;
} TOPIC_STARTS[] = {{METRIC_TIME, TOPIC_IDENTITY},
                    {METRIC_PCIE_SPEED, TOPIC_LINKS},
                    {METRIC_ACCOUNTING, TOPIC_DIAGNOSTICS},
                    {METRIC_COMMAND_LINE, TOPIC_IDENTITY},
                    {METRIC_BUSY, TOPIC_LOAD},
                    {METRIC_MEMORY_USED, TOPIC_MEMORY},
                    {METRIC_FREQUENCY, TOPIC_CLOCKS},
                    {METRIC_THROTTLE, TOPIC_HEALTH},
                    {METRIC_POWER, TOPIC_POWER},
                    {METRIC_CPU_POWER, TOPIC_SHARES},
                    {METRIC_SENSOR_PERIOD, TOPIC_DIAGNOSTICS},
                    {METRIC_TEMPERATURE, TOPIC_SENSORS},
                    {METRIC_ECC_ERRORS, TOPIC_HEALTH},
                    {METRIC_DRIVER_CALLS, TOPIC_DIAGNOSTICS},
                    {METRIC_WARNINGS, TOPIC_HEALTH}};

static enum topic topic_of(enum metric metric, bool is_client)
{
    size_t place = COUNT_OF(TOPIC_STARTS) - 1;
    while (place && TOPIC_STARTS[place].first > metric)
        place--;
    if (metric == METRIC_HELD_IDLE_TIME)
        return TOPIC_LOAD;
    enum topic topic = TOPIC_STARTS[place].topic;
    return is_client && topic == TOPIC_IDENTITY ? TOPIC_PROCESS : topic;
}

struct listing {
    struct facts *facts;
    struct holder holder;
    bool is_done[METRIC_COUNT + 1];
};

static void add(struct facts *facts, struct fact fact)
{
    fact.label = arena_copy(facts->arena, fact.label);
    fact.text = arena_copy(facts->arena, fact.text);
    if (fact.label && fact.text)
        ARENA_APPEND(facts->arena, &facts->list, &fact);
}

static bool is_alarm(const struct erg_value *value)
{
    if (value->metric == METRIC_ECC_ERRORS)
        return value->number > 0 && value->label && strstr(value->label, "uncorrected");
    if (value->metric == METRIC_REMAPPED_ROWS)
        return value->number > 0 && !text_equal(value->label, "correctable");
    return value->metric == METRIC_XID_COUNT ||
           ((value->metric == METRIC_WARNINGS || value->metric == METRIC_THROTTLE) && value->text &&
            *value->text);
}

static bool is_main(const struct erg_value *value, const struct lead *lead)
{
    if (value->metric == METRIC_PCIE_TRAFFIC || value->metric == METRIC_NVLINK_TRAFFIC)
        return true;
    return is_alarm(value) || (lead && value->metric != METRIC_ECC_ERRORS);
}

static void add_value(struct listing *listing, const char *label, const struct erg_value *value,
                      const struct lead *lead)
{
    double limit = lead ? values_get(listing->holder.values, lead->limit, value->label) : NAN;
    struct human_text figure = figure_in(listing->holder, value->metric, value->label, limit);
    const char *text = figure.text;
    if (value->text)
        text = *value->text ? value->text : "none";
    else if (metric_info(value->metric)->unit == UNIT_FLAG)
        text = value->number > 0 ? "yes" : "no";
    bool is_load = value->metric == METRIC_BUSY || value->metric == METRIC_ENGINE_BUSY;
    add(listing->facts,
        (struct fact){label, text, is_load ? value->number : value->number / limit, is_alarm(value),
                      lead && !lead->is_always_there, is_main(value, lead),
                      topic_of(value->metric, listing->holder.is_client)});
}

static void add_led_value(struct listing *listing, const struct lead *lead,
                          const struct erg_value *value)
{
    struct short_text label = label_with_word(value->label, lead->word);
    if (value->label && lead->metric == METRIC_XID_COUNT)
        label = short_text("Xid %s errors", value->label);
    add_value(listing, label.text, value, lead);
}

static void add_lead(struct listing *listing, const struct lead *lead)
{
    struct value_range range = values_of(listing->holder.values, lead->metric);
    struct value_range limits = values_of(listing->holder.values, lead->limit);
    ARRAY_EACH(const struct erg_value, value, &range)
        add_led_value(listing, lead, value);
    ARRAY_EACH(const struct erg_value, limit, &limits) {
        if (!values_find(listing->holder.values, lead->metric, limit->label))
            add_led_value(listing, lead,
                          &(struct erg_value){lead->metric, limit->label, NULL, NAN});
    }
    if (lead->is_always_there && !range.count && !limits.count)
        add(listing->facts, (struct fact){lead->word, "-", NAN, .is_main = true,
                                          topic_of(lead->metric, listing->holder.is_client)});
    listing->is_done[lead->metric] = listing->is_done[lead->limit] = true;
}

static void add_rest(struct listing *listing, bool wants_info)
{
    ARRAY_EACH(const struct erg_value, value, &listing->holder.values->list) {
        const struct metric_info *info = metric_info(value->metric);
        if (!listing->is_done[value->metric] && (info->kind == KIND_INFO) == wants_info)
            add_value(listing, label_with_word(info->title, value->label ? value->label : "").text,
                      value, NULL);
    }
}

static void add_all(struct listing *listing, const struct lead *leads)
{
    for (; leads->word; leads++)
        add_lead(listing, leads);
    add_rest(listing, false);
    add_rest(listing, true);
}

static void describe_device(struct listing *listing, struct buffer *out)
{
    static const enum metric parts[] = {METRIC_NAME, METRIC_ID,         METRIC_DRIVER,
                                        METRIC_FORM, METRIC_SRIOV_ROLE, METRIC_NODES};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *text = values_text(listing->holder.values, parts[i]);
        if (text && *text)
            buffer_format(out, "%s%s", out->length ? "  " : "", text);
        if (parts[i] == METRIC_ID)
            listing->facts->title = arena_copy(listing->facts->arena, buffer_text(out));
        listing->is_done[parts[i]] = true;
    }
    double lanes = values_number(listing->holder.values, METRIC_PCIE_LANES);
    if (isnan(lanes + values_number(listing->holder.values, METRIC_PCIE_SPEED)))
        return;
    buffer_format(out, "  PCIe %s x%.0f",
                  figure_in(listing->holder, METRIC_PCIE_SPEED, NULL, NAN).text, lanes);
    listing->is_done[METRIC_PCIE_SPEED] = listing->is_done[METRIC_PCIE_LANES] = true;
}

static const char *explain_state(const struct erg_device *device)
{
    if (device->state == STATE_RESTING)
        return "resting, left unread";
    return device->state == STATE_STALE ? "stale, no answer" : figure_state(device);
}

void facts_of_device(struct facts *facts, const struct erg_device *device)
{
    struct listing listing = {facts, device_holder(device), {[METRIC_STATE] = true}};
    struct buffer heading = {0};
    describe_device(&listing, &heading);
    facts->heading = arena_copy(facts->arena, buffer_text(&heading));
    buffer_release(&heading);
    if (figure_state(device))
        add(facts,
            (struct fact){"state", explain_state(device), NAN, true, true, true, TOPIC_HEALTH});
    add_all(&listing, DEVICE_LEADS);
}

void facts_of_client(struct facts *facts, const struct erg_values *client, const char *device)
{
    struct listing listing = {facts, {client, .is_client = true}, {[METRIC_COMMAND_LINE] = true}};
    facts->title = facts->heading =
        arena_copy(facts->arena, client_command(client, &(struct human_text){0}));
    add(facts, (struct fact){"device", device, NAN, .is_main = true, TOPIC_PROCESS});
    add_all(&listing, CLIENT_LEADS);
}

void facts_of_sample(struct facts *facts, const struct erg_values *sample)
{
    add_all(&(struct listing){facts, {.values = sample}, {false}}, &(struct lead){0});
}
