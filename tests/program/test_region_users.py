"""Which GPUs the regions of each process of one run get."""

from test_merge import MACHINE, MergeTestCase

GPUS = "0000:03:00.0", "0000:04:00.0"
WATTS = 300, 100
FIRST_S, LAST_S = 1000, 1010


def sample(time_s, loads):
    """`loads` has, for each GPU, the load of each PID; None where the driver gives none."""
    return {"type": "sample", "monotonic_s": time_s, "elapsed_s": time_s - FIRST_S, "interval_s": 1,
            "devices": [{"id": gpu, "kind": "gpu", "in_total": True,
                         "energy_j": watts * (time_s - FIRST_S),
                         "clients": [{"pid": pid, "busy_ratio": load} for pid, load in on.items()]}
                        for gpu, watts, on in zip(GPUS, WATTS, loads)]}


def recording(loads, paths, seen_from_s=FIRST_S):
    """Each path is of the process whose PID is its id, and lasts from `first_s` to `last_s`."""
    lines = [MACHINE, {"type": "regions", "origin_s": FIRST_S,
                       "paths": [{"parent": 0, "kind": "region", **path} for path in paths]}]
    for second in range(FIRST_S, LAST_S):
        pids = [path["id"] for path in paths
                if path.get("first_s", FIRST_S) <= second < path.get("last_s", LAST_S)]
        lines.append({"type": "regions", "origin_s": second,
                      "spans": [number for pid in pids for number in (pid, 0, 10**9, 1)],
                      "span_pids": [number for pid in pids for number in (pid, 1)]})
        lines.append(sample(second + 1, loads if second >= seen_from_s else ({}, {})))
    return lines + [{"type": "end"}]


RANKS = [{"id": 10, "name": "first"}, {"id": 11, "name": "second"}]
WORKER = {"id": 12, "name": "worker"}


class RegionUsersTest(MergeTestCase):
    def assert_joules(self, lines, **expected):
        """Each is a region's joules on the two GPUs; None where it has no figure."""
        rows = {row["name"]: row for row in self.report(lines)["regions"]}
        for name, wanted in expected.items():
            for gpu, joules in zip(GPUS, wanted):
                found = rows[name].get("energy_by_device_j", {}).get(gpu)
                if joules is None:
                    self.assertIsNone(found, name)
                else:
                    self.assertAlmostEqual(found, joules, delta=0.02 * joules, msg=name)

    def test_ranks_get_their_own_gpus_and_a_worker_none(self):
        for loads in (({10: 1}, {11: 1}), ({10: None}, {11: None}),
                      ({10: 1, 11: 0, 12: 0}, {10: 0, 11: 1, 12: 0})):
            with self.subTest(loads):
                self.assert_joules(recording(loads, [*RANKS, WORKER], seen_from_s=FIRST_S + 1),
                                   first=(3000, None), second=(None, 1000), worker=(None, None))

    def test_a_rank_gets_no_gpu_of_one_without_marks(self):
        self.assert_joules(recording(({10: 1}, {11: 1}), RANKS[:1]), first=(3000, None))

    def test_a_process_keeps_all_where_nothing_says_otherwise(self):
        for loads in ({}, {}), ({10: 1}, {10: 0}), ({10: 1}, {}), ({77: 1}, {78: 1}):
            with self.subTest(loads):
                self.assert_joules(recording(loads, RANKS[:1]), first=(3000, 1000))

    def test_a_process_too_brief_to_be_seen_keeps_the_time_before_another(self):
        paths = [{**WORKER, "last_s": FIRST_S + 1}, {**RANKS[0], "first_s": FIRST_S + 1}]
        self.assert_joules(recording(({10: 1}, {}), paths, seen_from_s=FIRST_S + 1),
                           worker=(300, 100), first=(2700, 900))

    def test_a_named_device_decides_also_for_what_is_nested(self):
        paths = [{"id": 9, "name": "outer", "device": GPUS[1], "last_s": 0},
                 {**RANKS[0], "parent": 9}]
        self.assert_joules(recording(({10: 1}, {11: 1}), paths), first=(None, 1000))
