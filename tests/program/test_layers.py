"""Includes run one way, in the order of the table in docs/architecture.md."""

import re
import unittest

from support import PROJECT

LAYERS = re.findall(r"^\| `(?:src/)?(\w+)/` \|", (PROJECT / "docs/architecture.md").read_text(),
                    re.MULTILINE)


def forbidden_includes(layer, text):
    allowed = LAYERS[:LAYERS.index(layer) + 1]
    included = re.findall(r'^\s*#\s*include "([^"/]+)/', text, re.MULTILINE)
    return [name for name in included if name not in allowed]


class LayerTest(unittest.TestCase):
    def test_no_folder_includes_from_a_later_one(self):
        for folder in [*PROJECT.glob("src/*"), PROJECT / "sim", PROJECT / "plugins"]:
            self.assertIn(folder.name, LAYERS)
            for path in folder.rglob("*.[ch]"):
                self.assertEqual(forbidden_includes(folder.name, path.read_text()), [], path)

    def test_a_later_folder_and_a_way_round_are_noticed(self):
        text = ('#include "base/os/os.h"\n#include "monitor/sampler.h"\n'
                '#include "../cli/options.h"\n')
        self.assertEqual(forbidden_includes("sources", text), ["monitor", ".."])
