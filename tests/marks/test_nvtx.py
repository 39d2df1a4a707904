"""The NVTX plug-in's names. `make test-kokkos` has every kind of range."""

from support_marks import MarksTestCase, calls

FOLDED = {
    "aten::mm": ["aten::mm, seq = 7, op_id = 12", "aten::mm, op_id = 13", "aten::mm, seq = 8",
                 "aten::mm, seq=9", "aten::mm, stashed seq=9"],
    "aten::cat, sizes = [[2, 3], []]": [
        "aten::cat, seq = 1, op_id = 4, sizes = [[2, 3], []], input_op_ids = [(3,0), (0,-1)]",
        f"aten::cat, op_id = 5, sizes = [[2, 3], []], input_op_ids = [{'(3,0), ' * 300}(4,1)]"],
}
KEPT = ["layer, n = 3", "attention, seq = long", "attention, seq = 4k", "seq = 4"]


class NameTest(MarksTestCase):
    def test_pytorchs_counters_are_dropped_and_other_names_are_kept(self):
        names = [*KEPT, *(name for forms in FOLDED.values() for name in forms)]
        result = self.drive([f"nvtx {name}" for name in names], machine=None, start=[])
        self.assertEqual(calls(result), {**dict.fromkeys(KEPT, 1),
                                         **{name: len(forms) for name, forms in FOLDED.items()}})
