/* What befalls a machine that is watched for months, on each kind of sensor. */
#include "base/calendar.h"
#include "support_invariants.h"
#include "support_machines.h"

static const double LOAD = 0.6;

/* A steady load, so that every interval has the same true power. */
struct scene {
    struct rig *rig;
    const char *name;
    struct sim_gpu *gpu;
    int job_pid;
    double power_w;
};

static const struct erg_values *measured(const struct scene *scene)
{
    return rig_device(scene->rig, scene->gpu ? CARD : "cpu0");
}

/* A counter that reads disturb strays by itself, whatever else happens. */
static const struct machine *next_machine(const struct machine *machine)
{
    while (++machine < MACHINES + MACHINE_COUNT) {
        if (machine->quirk != ERASES)
            return machine;
    }
    return NULL;
}

static struct scene begin(struct rig *rig, const struct machine *machine)
{
    struct scene scene = {rig, machine->name, .gpu = machine_build(rig, machine)};
    if (scene.gpu)
        scene.job_pid = rig_add_job(rig, scene.gpu, LOAD)->pid;
    nvidia_wait(rig, 3 * NS_PER_S);
    nvidia_sample(rig, 5);
    scene.power_w = values_number(measured(&scene), METRIC_POWER);
    return scene;
}

/* Each figure is right or absent. Cray's counters are in whole joules. */
static void check_samples(const struct scene *scene, int count)
{
    for (; count > 0; count--) {
        struct buffer faults = {0};
        nvidia_sample(scene->rig, 1);
        const struct erg_snapshot *sample = scene->rig->snapshot;
        check_sample(sample, &faults);
        check_sums(sample, &faults);
        double power_w = values_number(measured(scene), METRIC_POWER);
        if (fabs(power_w - scene->power_w) > 0.02 * scene->power_w + 2)
            buffer_format(&faults, "%g W, not %g W\n", power_w, scene->power_w);
        const struct erg_values *job =
            scene->gpu ? rig_find_client(scene->rig, CARD, scene->job_pid) : NULL;
        if (job && fabs(values_number(job, METRIC_BUSY) - LOAD) > 0.02)
            buffer_format(&faults, "the job's load is %g\n", values_number(job, METRIC_BUSY));
        if (faults.length)
            fail_msg("%s, %d samples before the end: %s", scene->name, count, faults.bytes);
        assert_value(&sample->values, INTERVAL, NULL, 1);
    }
}

/* All is measured again, and the energy is that of the time that is not owned up to. */
static void check_recovery(const struct scene *scene)
{
    const struct erg_values *values = measured(scene);
    double measured_s = values_number(&scene->rig->snapshot->values, METRIC_ELAPSED) -
                        fmax(values_number(values, METRIC_UNMEASURED_TIME), 0);
    check_near(values_number(values, METRIC_ENERGY) / scene->power_w, measured_s,
               0.2 + measured_s / scene->power_w, scene->name, __FILE__, __LINE__);
    assert_true(values_has(values, METRIC_POWER));
    if (scene->gpu)
        assert_value_near(rig_client(scene->rig, CARD, scene->job_pid), BUSY, NULL, LOAD, 0.02);
}

static int64_t wall_offset_ns;

static int64_t stepped_wall_ns(struct os *os)
{
    return os->now_ns(os) + wall_offset_ns;
}

static double wall_s(const struct rig *rig)
{
    return calendar_parse_s(values_text(&rig->snapshot->values, METRIC_TIME));
}

static void a_step_of_the_wall_clock_changes_only_the_dates(void **state)
{
    static const double steps_s[] = {3600, -3600, 5, -5, 0.5, -0.5};
    struct rig *rig = *state;
    for (const struct machine *machine = MACHINES; machine; machine = next_machine(machine)) {
        struct scene scene = begin(rig, machine);
        struct os *os = &rig->sim->os;
        wall_offset_ns = os->wall_ns(os) - os->now_ns(os);
        os->wall_ns = stepped_wall_ns;
        for (size_t i = 0; i < COUNT_OF(steps_s); i++) {
            double before_s = wall_s(rig);
            wall_offset_ns += (int64_t)(steps_s[i] * 1e9);
            /* NVIDIA's notes from before a step back lie in the future, until they are replaced. */
            int count = machine->board && steps_s[i] < -1 ? 20 : 4;
            check_samples(&scene, count);
            assert_near(wall_s(rig) - before_s, count + steps_s[i], 1e-3);
            check_recovery(&scene);
        }
    }
}

static void a_suspend_adds_no_energy_whether_counters_restart_or_run_on(void **state)
{
    struct rig *rig = *state;
    for (const struct machine *machine = MACHINES; machine; machine = next_machine(machine)) {
        struct scene scene = begin(rig, machine);
        for (int kept = 0; kept < 2; kept++) {
            rig->sim->suspended_ns += 600 * NS_PER_S;
            rig->sim->cpu.package_uj = kept * (rig->sim->cpu.package_uj + 60e6);
            if (scene.gpu)
                scene.gpu->energy_uj = kept * (scene.gpu->energy_uj + 300e6);
            check_samples(&scene, 5);
            check_recovery(&scene);
        }
    }
}

static void heavy_churn_of_processes_leaves_the_steady_job_its_figures(void **state)
{
    enum {
        CROWD = 100,
        ROUNDS = 6
    };
    struct rig *rig = *state;
    for (const struct machine *machine = MACHINES; machine; machine = next_machine(machine)) {
        struct scene scene = begin(rig, machine);
        for (int round = 0; scene.gpu && round < ROUNDS; round++) {
            struct sim_process *crowd[CROWD];
            /* The PIDs of the last crowd are given out again. */
            rig->sim->last_pid = scene.job_pid + round % 3;
            for (int i = 0; i < CROWD; i++)
                crowd[i] = i % 4 == round % 4 ? rig_add_job(rig, scene.gpu, 0)
                                              : sim_spawn(rig->sim, NULL, USER, "cc");
            check_samples(&scene, 1);
            assert_non_null(rig_find_client(rig, CARD, scene.job_pid));
            for (int i = 0; i < CROWD; i++)
                sim_exit(rig->sim, crowd[i]);
        }
        check_samples(&scene, 2);
        check_recovery(&scene);
        assert_true(!scene.gpu || rig_client_count(rig, CARD) == 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NVIDIA_TEST(a_step_of_the_wall_clock_changes_only_the_dates),
        NVIDIA_TEST(a_suspend_adds_no_energy_whether_counters_restart_or_run_on),
        NVIDIA_TEST(heavy_churn_of_processes_leaves_the_steady_job_its_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
