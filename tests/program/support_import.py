"""What the tests of other tools' files share."""

from support import TestCase, parse_json, parse_lines, reads_recordings, run


@reads_recordings
class ImportCase(TestCase):
    def write(self, content, name="file"):
        path = self.folder / name
        path.write_bytes(content.encode())
        return path

    def samples(self, path, *arguments):
        self.result = run("export", path, *arguments)
        return [line for line in parse_lines(self.result.stdout) if line["type"] == "sample"]

    def report(self, *arguments):
        return parse_json(run("report", "--json", "-", *arguments).stdout)

    def assert_survives_saving(self, text, *arguments):
        clean = self.samples(self.write(text), *arguments)
        for saved in ("\ufeff" + text, text.replace("\n", "\r\n"), text.replace("\n", "\n\n"),
                      "\n" + text.rstrip("\n")):
            self.assertEqual(self.samples(self.write(saved), *arguments), clean)
            self.assertNotIn("damaged", self.result.stderr)
        return clean
