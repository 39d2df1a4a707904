"""What `make package` makes."""

import platform
import re
import tarfile

from support import TestCase
from support_install import (VERSION, ServeChecks, TreeChecks, build, call, new_folder, packages,
                             unpacked_tarball)


class PackageChecks(TreeChecks, ServeChecks):
    def test_the_unit_names_the_place_that_the_package_is_for(self):
        unit = (self.prefix / "lib/systemd/system/ergtop.service").read_text()
        self.assertIn(f'\nExecStart="{self.intended_prefix}/bin/ergtop" serve', unit)

    def test_it_has_the_dashboard_the_rules_and_the_guides(self):
        for pattern in ("ergtop/grafana/ergtop.json", "ergtop/prometheus/ergtop.rules.yml",
                        "man/man1/ergtop.1*", "man/man3/libergtop.3*", "doc/ergtop/install.md",
                        "bash-completion/completions/ergtop"):
            self.assertTrue(list((self.prefix / "share").glob(pattern)), pattern)


class TarballTest(PackageChecks, TestCase):
    intended_prefix = "/usr/local"

    @classmethod
    def setUpClass(cls):
        cls.prefix = unpacked_tarball()

    def test_it_is_named_for_its_platform_and_only_root_could_change_it(self):
        name = f"ergtop-{VERSION}-linux-{platform.machine()}"
        self.assertEqual(self.prefix.name, name)
        with tarfile.open(packages() / f"{name}.tar.gz") as tarball:
            self.assertEqual({(file.uid, file.gid, file.mode & 0o022)
                              for file in tarball if not file.issym()}, {(0, 0, 0)})


class DebTest(PackageChecks, TestCase):
    """dpkg installs it in a root of its own, where the machine's libraries are not listed."""

    intended_prefix = "/usr"

    @classmethod
    def setUpClass(cls):
        [cls.deb] = packages().glob(f"ergtop_{VERSION}_*.deb")
        cls.prefix = cls.install(new_folder()) / "usr"

    @classmethod
    def dpkg(cls, root, *arguments):
        build("dpkg", f"--root={root}", "--log=/dev/null", "--force-not-root,depends,bad-path",
              *arguments)

    @classmethod
    def install(cls, root):
        (root / "var/lib/dpkg").mkdir(parents=True)
        cls.dpkg(root, "--install", cls.deb)
        return root

    def test_lintian_finds_no_error(self):
        self.assertNotRegex(build("lintian", "--fail-on", "error", self.deb), r"(?m)^E:")

    def test_it_depends_on_the_package_of_each_library_that_it_loads(self):
        fields = call("dpkg-deb", "--field", self.deb, "Depends").split(",")
        binaries = [self.program, *self.prefix.rglob("ergtop-reader"),
                    *self.prefix.rglob("lib*.so")]
        sonames = set(re.findall(r"NEEDED +(\S+)", call("objdump", "-p", *binaries)))
        loaded_late = rb"lib(?:ncursesw|z)\.so\.\d+"
        sonames.update(map(bytes.decode, re.findall(loaded_late, self.program.read_bytes())))
        for library in "event", "jansson", "ncursesw", "z.so":
            self.assertIn(f"lib{library}", " ".join(sonames))
        for soname in sonames:
            owners = re.findall(r"(?m)^[^:]+", call("dpkg", "--search", f"*/{soname}"))
            self.assertTrue({field.split()[0] for field in fields} & set(owners), soname)

    def test_it_runs_no_script_so_it_starts_nothing(self):
        call("dpkg-deb", "--control", self.deb, self.folder / "control")
        self.assertEqual({file.name for file in (self.folder / "control").iterdir()},
                         {"control", "md5sums", "shlibs", "triggers"})
        self.assertEqual(list(self.prefix.parent.rglob("*.wants")), [])

    def test_removing_it_leaves_nothing(self):
        self.dpkg(self.install(self.folder), "--remove", "ergtop")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["var"])
