"""Runs the commands of a guide as it prints them."""

import os
import re
import shlex
import subprocess

from support import ERGTOP, PATIENCE_S, PROJECT


def run_examples(page, heading, folder, machine="--demo=nvidia-h100"):
    """Gives the indented lines of one section to a shell, whose ergtop measures that machine."""
    text = (PROJECT / "docs" / page).read_text(encoding="utf-8")
    section = re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", text, re.M | re.S)[1]
    lines = re.findall(r"^    (.*)", re.sub(r"(?s)```.*?```", "", section), re.M)
    program = f"""ergtop() {{
        case "$*" in
        run*|compare*./*) set -- {shlex.quote(machine)} "$@" ;;
        esac
        {shlex.quote(ERGTOP)} "$@"
    }}"""
    printed = subprocess.run(["sh", "-ec", "\n".join([program, *lines])], cwd=folder,
                             env={**os.environ, "GITHUB_STEP_SUMMARY": str(folder / "summary.md")},
                             stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8",
                             timeout=4 * PATIENCE_S)
    if printed.returncode or not lines:
        raise AssertionError(f"{lines} gave {printed.returncode}:\n{printed.stderr}")
    return printed
