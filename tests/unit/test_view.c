/* The live view without a terminal. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tui/draw/draw.h"
#include "sim/machines.h"
#include "support.h"

static void take_sample(struct rig *rig, struct view *view)
{
    rig_sample(rig, 1);
    view_take(view, rig->snapshot);
    rig->snapshot = NULL;
}

static void start_machine(struct rig *rig, const char *name)
{
    rig_reset(rig);
    os_release(&rig->sim->os);
    assert_int_equal(sim_build_machine(name, true, &rig->sim), 0);
    rig_start(rig);
}

static int screen_width, screen_height;

static void check_place(struct canvas *canvas, enum style style, const char *bytes, size_t length)
{
    if (!bytes)
        return;
    char *text = strndup(bytes, length);
    assert_in_range(style, 0, STYLE_COUNT - 1);
    assert_in_range(canvas->top + canvas->row, 0, screen_height - 1);
    assert_in_range(canvas->left + canvas->column, 0, screen_width - 1);
    assert_in_range(canvas->left + canvas->column + canvas_measure(text), 1, screen_width);
    assert_false(style < STYLE_SERIES && strstr(text, "###"));
    assert_null(strstr(text, "nan"));
    free(text);
}

static unsigned next_random(uint64_t *seed, unsigned count)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*seed >> 33) % count;
}

static void act_at_random(struct view *view, const struct painter *painter, uint64_t *seed)
{
    static const char keys[] = "\t\t\t\n\n\033\033\033\033jjkhll<>cviggasrpmen/? ";
    unsigned choice = next_random(seed, 10);
    if (choice == 0 && painter->targets.count) {
        const struct target *target =
            &painter->targets.items[next_random(seed, (unsigned)painter->targets.count)];
        input_click(view, target->kind, target->argument);
    } else if (choice == 1) {
        input_press(view, PRESS_UP + (int)next_random(seed, PRESS_WHEEL_DOWN - PRESS_UP + 1));
    } else {
        input_press(view, keys[next_random(seed, sizeof keys - 1)]);
    }
}

static void any_keys_at_any_size_draw_within_the_screen(void **state)
{
    static const char *const machines[] = {"desktop", "laptop", "nvidia-h100-mig", "nvidia-node",
                                           "cray"};
    uint64_t seed = 1;
    for (size_t machine = 0; machine < COUNT_OF(machines); machine++) {
        struct view view = {.interval_s = 1};
        struct layout layout = {0};
        struct painter painter = {.view = &view, .layout = &layout};
        start_machine(*state, machines[machine]);
        for (int step = 0; step < 1500; step++) {
            screen_width = 1 + (int)next_random(&seed, step % 2 ? 300 : 90);
            screen_height = 1 + (int)next_random(&seed, step % 2 ? 80 : 26);
            painter.screen = (struct canvas){.is_screen = true, .emit = check_place};
            painter.alphabet = (enum alphabet)(step % 3);
            painter.has_colour = step % 5;
            layout_make(&layout, &view, screen_width, screen_height);
            draw_screen(&painter);
            act_at_random(&view, &painter, &seed);
            if (step % 20 == 19)
                take_sample(*state, &view);
        }
        arena_release(&layout.arena);
        free(painter.targets.items);
        view_release(&view);
    }
}

static void every_metric_of_a_device_reaches_its_screen(void **state)
{
    (void)state;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *info = metric_info(metric);
        if (!(info->scopes & SCOPE_DEVICE))
            continue;
        struct arena arena = {0};
        struct erg_device device = {.state = STATE_UNKNOWN, .values.arena = &arena};
        struct facts facts = {.arena = &arena};
        bool is_text = info->unit == UNIT_TEXT || info->unit == UNIT_LIST;
        double number = info->unit == UNIT_HERTZ ? 7e6 : info->unit == UNIT_BYTES ? 7 * MIB : 7;
        if (is_text)
            values_add_word(&device.values, metric, info->per_name ? "name" : NULL, "7");
        else
            values_set(&device.values, metric, info->per_name ? "name" : NULL, number);
        facts_of_device(&facts, &device);
        bool is_shown = strchr(facts.heading, '7');
        ARRAY_EACH(const struct fact, fact, &facts.list)
            is_shown |= strchr(fact->text, '7') || text_equal(fact->text, "yes");
        if (!is_shown)
            fail_msg("%s is not shown", info->key);
        arena_release(&arena);
    }
}

static void add_moment(struct history *history, double time_s, double power_w, int client_count,
                       uint64_t open_client)
{
    struct erg_snapshot *snapshot = snapshot_new();
    values_set(&snapshot->values, METRIC_ELAPSED, NULL, time_s);
    values_set(&snapshot->values, METRIC_POWER, NULL, power_w);
    struct erg_device *device = snapshot_add_device(snapshot);
    values_set_text(&device->values, METRIC_ID, CARD);
    snapshot_parse_values(snapshot);
    for (int pid = 1; pid <= client_count; pid++)
        values_set(&device_add_client(device)->values, METRIC_PID, NULL, pid);
    history_add(history, snapshot, open_client);
    snapshot_free(snapshot);
}

static void history_keeps_gaps_and_is_bounded(void **state)
{
    (void)state;
    struct history history = {0};
    for (int second = 0; second < 1000; second++)
        add_moment(&history, second, second == 900 ? NAN : (double)second, 0, 0);
    const struct series *power = history_find(&history.devices, TOTAL_IDENTITY)->series.items;
    assert_true(isnan(series_at(power, 900)) && isnan(series_at(power, 399)));
    assert_near(series_at(power, 400), 400, 0);

    add_moment(&history, 990, 5, 1000, 0);
    assert_int_equal(history.end, 991);
    assert_near(series_at(power, 990), 5, 0);
    assert_true(isnan(series_at(power, 991)) && isnan(series_at(power, 399)));

    add_moment(&history, 991, 5, 1000, 42);
    assert_int_equal(history.clients.count, HISTORY_CLIENT_LIMIT);
    assert_non_null(history_find(&history.clients, 42));
    for (int second = 992; second < 1100; second++)
        add_moment(&history, second, 5, 0, 0);
    assert_int_equal(history.clients.count, 0);
    history_clear(&history);
}

int main(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8");
    const struct CMUnitTest tests[] = {
        RIG_TEST(any_keys_at_any_size_draw_within_the_screen),
        cmocka_unit_test(every_metric_of_a_device_reaches_its_screen),
        cmocka_unit_test(history_keeps_gaps_and_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
