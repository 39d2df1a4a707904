"""`ergtop --host` through OpenSSH's own client and server, on loopback."""

import re
import unittest

from support import ERGTOP, run, wait_for
from support_hosts import EMPTY, RealCluster, free_port, guide_block, is_running
from support_view import ViewCase


class SshTest(ViewCase):
    size = (120, 24)

    def setUp(self):
        super().setUp()
        self.cluster = RealCluster(self.folder)
        self.addCleanup(self.cluster.close)

    def test_a_banner_chatter_and_the_users_settings_for_log_ins_do_no_harm(self):
        (self.folder / ".bashrc").write_text("echo Welcome; printf 'Loading modules... '\n")
        self.cluster.configure("gpu01", "RequestTTY force", "RemoteCommand true",
                               "ControlMaster auto", "ControlPersist 10",
                               f"ControlPath {self.folder}/shared")
        self.cluster.add_guides_hosts()
        _, *table = guide_block("$ ergtop --host")
        text = run("--host", "gpu[01-03]", env=self.cluster.env).stdout
        self.assertEqual([line.split() for line in text.splitlines()[1:5]],
                         [line.split() for line in table[1:5]])
        self.assertFalse((self.folder / "shared").exists())

    def test_no_question_takes_the_terminal_no_host_holds_up_another_and_nothing_stays(self):
        cluster, pid_file = self.cluster, self.folder / "remote_pid"
        cluster.add("good", f'echo $$ > {pid_file}; exec {ERGTOP} "$@" --demo=nvidia-h100')
        cluster.add("hung", "while sleep 0.5; do echo || exit; done")
        cluster.add("bare", "PATH=/nowhere; exec ergtop")
        cluster.add("flaky", "exit 1")
        cluster.configure("closed", f"Port {free_port()}")
        cluster.configure("unknown", "HostKeyAlias other")
        cluster.configure("jumped", "ProxyJump unknown")
        cluster.configure("password", "PubkeyAuthentication no")
        self.watch("--host", "bare,closed,flaky,good,hung,jumped,password,unknown", **cluster.env)
        for row in ("bare +down +ergtop was not found", "closed +down .*Connection refused",
                    "good +ok +0/1 +# +H100", "password +down .*Permission denied",
                    "unknown +down +Host key verification failed", "jumped +down", "flaky +down"):
            self.see("^" + row)
        self.see("^flaky +down +ergtop ended there with status 1")
        cluster.add_sending("flaky", EMPTY)
        self.see("^flaky +ok +4/4")
        self.see("^hung +slow")
        self.assertIsNone(re.search("yes/no|password:", self.screen()))
        self.quit()
        self.assertEqual([pid for pid, _ in cluster.calls() if is_running(pid)], [])
        wait_for(lambda: not is_running(int(pid_file.read_text())), "the end of the host's ergtop")


if __name__ == "__main__":
    unittest.main()
