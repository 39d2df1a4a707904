"""Runs the guides' examples as they are printed, on a simulated machine."""

import os
import re
import shlex
import socket
import subprocess

from support import ERGTOP, PATIENCE_S, PROJECT


def example(page, words):
    """The one fenced block of the page that has these words."""
    text = (PROJECT / "docs" / page).read_text()
    [found] = [block for block in re.findall(r"(?ms)^```\w*\n(.*?)^```$", text) if words in block]
    return found


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def shell(script, folder, run_options, **environment):
    """In the folder, with an `ergtop` whose `run` has these options. Gives all that it printed."""
    program = shlex.quote(ERGTOP)
    write_script(folder / "bin/ergtop",
                 f'[ "$1" = run ] && shift && set -- run {run_options} "$@"\nexec {program} "$@"')
    environment = {**os.environ, "PATH": f"{folder}/bin:{os.environ['PATH']}", **environment}
    ended = subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, text=True,
                           stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                           stderr=subprocess.STDOUT, timeout=2 * PATIENCE_S)
    if ended.returncode:
        raise AssertionError(f"{script} gave {ended.returncode}:\n{ended.stdout}")
    return ended.stdout
