"""C regions that have a handle."""

from support import CARD
from support_marks import MarksTestCase, by_path, calls, kernel


class HandleTest(MarksTestCase):
    """The driver numbers the handles from 1 as it opens them, and 0 is none."""

    def test_they_end_in_any_order_and_keep_their_paths(self):
        result = self.drive(["C begin all", "C open 0 a", *kernel("k"), "C open 0 b", "C open 1 c",
                             "C open 2 d", "C close 1", "C close 2", "C open 4 e", "C close 3",
                             "C close 5", "C close 4", "C close 0", "C end", "C open 0 f",
                             "C close 6"])
        self.assertEqual(calls(result), {"all": 1, "all/a": 1, "all/a/k": 1, "all/b": 1,
                                         "all/a/c": 1, "all/b/d": 1, "all/b/d/e": 1, "f": 1})
        self.assertFalse(result.get("region_faults"))

    def test_other_threads_end_them(self):
        result = self.drive(["C open 0 a", "C open 1 b", "C open 1 c", "threads 1 C close 3; "
                             "C close 2", "sleep 50", "threads 1 C close 1", "C open 0 d",
                             "C close 4"])
        self.assertEqual(calls(result), {"a": 1, "a/b": 1, "a/c": 1, "d": 1})
        self.assertGreater(by_path(result)["a"]["self_time_s"], 0.049)
        self.assertFalse(result.get("region_faults"))

    def test_a_second_close_is_counted(self):
        result = self.drive(["C open 0 a", "C open 0 b", "C close 2", "C close 2", "C close 1",
                             "C close 1"])
        self.assertEqual(result["region_faults"], {"surplus_ends": 2})

    def test_a_device_chooses_the_gpu(self):
        rows = by_path(self.drive([f"C open 0 gpu@{CARD}", "sleep 20", "C close 1",
                                   "C open 0 cpu@host", "C begin inner", "sleep 20", "C end",
                                   "C close 2"]))
        self.assertEqual({path: CARD in rows[path].get("energy_by_device_j", {})
                          for path in ("gpu", "cpu", "cpu/inner")},
                         {"gpu": True, "cpu": False, "cpu/inner": False})
