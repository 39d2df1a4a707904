/* The live view without a terminal. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tui/draw/draw.h"
#include "sim/machines.h"
#include "sources/words.h"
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
    assert_in_range(style, 0, BLEND_END - 1);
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
    static const char keys[] = "\t\t\t\n\n\033\033\033\033jjkhll<>cviggtasrpmen/? ";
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
            painter.has_blends = step % 7;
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

static void assert_stack_adds_up(const struct view *view, uint64_t device, int64_t sample,
                                 double power_w)
{
    for (int is_by_user = 0; is_by_user < 2; is_by_user++) {
        const struct track *stack = stacks_find(&view->history, device, is_by_user);
        assert_non_null(stack);
        double sum_w = 0;
        ARRAY_EACH(const struct series, band, &stack->series) {
            assert_true(series_at(band, sample) >= 0);
            sum_w += series_at(band, sample);
        }
        assert_near(sum_w, power_w, power_w * 2e-4);
    }
}

/* Processes come and go on the desktop, so its bands change hands. */
static void bands_add_up_to_the_power_of_every_sample(void **state)
{
    static const char *const machines[] = {"desktop", "nvidia-h100-mig", "nvidia-node"};
    for (size_t machine = 0; machine < COUNT_OF(machines); machine++) {
        struct view view = {.interval_s = 1};
        double sums_w[100] = {0};
        int64_t count = machine ? 3 : (int64_t)COUNT_OF(sums_w);
        start_machine(*state, machines[machine]);
        for (int64_t sample = 0; sample < count; sample++) {
            take_sample(*state, &view);
            ARRAY_EACH(const struct erg_device, device, &view.shown->devices) {
                double power_w = values_number(&device->values, METRIC_POWER);
                if (device->kind != DEVICE_KIND_GPU || isnan(power_w))
                    continue;
                assert_stack_adds_up(&view, device_identity(device), sample, power_w);
                sums_w[sample] += power_w;
            }
        }
        for (int64_t sample = 1; sample < count; sample++)
            assert_stack_adds_up(&view, TOTAL_IDENTITY, sample, sums_w[sample]);
        view_release(&view);
    }
}

static void every_word_of_the_simulated_drivers_is_explained(void **state)
{
    static const char *const machines[] = {"desktop",           "laptop",     "nvidia-h100", "cray",
                                           "jetson-agx-xavier", "jetson-thor"};
    for (size_t machine = 0; machine < COUNT_OF(machines); machine++) {
        struct rig *rig = *state;
        start_machine(rig, machines[machine]);
        rig_sample(rig, 1);
        ARRAY_EACH(const struct erg_device, device, &rig->snapshot->devices) {
            ARRAY_EACH(const struct erg_value, value, &device->values.list) {
                if (value->label && !words_explain(value->label))
                    fail_msg("%s is not explained", value->label);
            }
        }
    }
    assert_string_equal(words_explain("GT1"), words_explain("gt0"));
    assert_string_not_equal(words_explain("pl1"), words_explain("pl2"));
    assert_null(words_explain(""));
    assert_null(words_explain("novel"));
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
        RIG_TEST(bands_add_up_to_the_power_of_every_sample),
        RIG_TEST(every_word_of_the_simulated_drivers_is_explained),
        cmocka_unit_test(every_metric_of_a_device_reaches_its_screen),
        cmocka_unit_test(history_keeps_gaps_and_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
