"""A driver that takes long to start, for which a file that is a pipe stands in."""

import os

from support import CARD, TestCase, device, parse_json


class SlowStartTest(TestCase):
    def start_on_slow_driver(self, name, *arguments):
        """Gives the process, and what lets its driver answer."""
        tree = self.tree(name)
        path = f"{tree.add_radeon()}/uevent"
        file, pipe = tree.root / path, self.folder / f"{name}.pipe"
        content = file.read_bytes()
        os.mkfifo(pipe)
        file.unlink()
        os.link(pipe, file)

        def answer():
            with open(pipe, "wb") as writer:
                tree.write(path, content)
                writer.write(content)

        return self.start(name, "--root", tree, *arguments), answer

    def test_the_wait_is_told_and_the_command_starts_only_with_the_gpu_there(self):
        started = self.folder / "started"
        waiting = [self.start_on_slow_driver("list"),
                   self.start_on_slow_driver("run", "--json", "-", "touch", started)]
        for process, answer in waiting:
            self.assertRegex(process.stderr.readline(), "^ergtop: waiting .* for a driver")
            self.assertFalse(started.exists())
            answer()
        listing, result = (self.finish(process).stdout for process, _ in waiting)
        self.assertIn(CARD, listing)
        self.assertTrue(device(parse_json(result))["in_total"])
        self.assertNotIn("losses", parse_json(result))
