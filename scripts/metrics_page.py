#!/usr/bin/env python3
"""Prints docs/metrics.md, from the rows of src/model/metrics.def."""

import re
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).resolve().parent.parent / "src" / "model" / "metrics.def"

STRING = r'"(?:[^"\\]|\\.)*"'
HEADING_OR_ROW = re.compile(
    r"^/\* (?P<heading>[A-Z][^\n]*) \*/$|"
    r'^METRIC\(\w+,\s*"(?P<key>\w+)",(?P<scopes>[^,]+),\s*(?P<unit>\w+),\s*(?P<kind>\w+)'
    rf"(?P<labels>[^,]*),\s*{STRING},(?P<help>(?:\s*{STRING})+)\)", re.MULTILINE)

UNIT_WORDS = {
    "RATIO": "0 to 1", "SECONDS": "s", "PER_SECOND": "1/s", "BYTES_PER_SECOND": "bytes/s",
    "HERTZ": "Hz", "WATTS": "W", "JOULES": "J", "CELSIUS": "°C", "VOLTS": "V",
}

INTRODUCTION = """\
# Metrics

<!-- Made from src/model/metrics.def by: scripts/metrics_page.py > docs/metrics.md -->

These are the keys that [`ergtop pipe`](output.md) writes and the library serves. A value that
could not be read is absent, and `ergtop doctor` says why.

- **Of** says which object has the key. A process has an entry in a device's `clients` for each time
  that it has opened the device.
- A value **by name** is an object, such as `{"vram": 1073741824}`.
- A **list** is an array of strings. A **flag** is `true` if its sentence holds, and else `false` or
  absent.
- A **total** runs from the start of monitoring and never falls."""


class Metric(NamedTuple):
    heading: str
    key: str
    scopes: list[str]
    unit: str
    kind: str
    is_per_name: bool
    help: str


def flags_of(expression: str) -> list[str]:
    return [flag.strip() for flag in expression.split("|")]


def text_of(literals: str) -> str:
    return re.sub(r"\\(.)", r"\1", "".join(each[1:-1] for each in re.findall(STRING, literals)))


def read_metrics() -> list[Metric]:
    table = TABLE.read_text(encoding="utf-8")
    metrics = []
    heading = ""
    for match in HEADING_OR_ROW.finditer(table):
        heading = match["heading"] or heading
        if match["key"]:
            metrics.append(Metric(heading, match["key"], flags_of(match["scopes"]), match["unit"],
                                  match["kind"], "PER(" in match["labels"], text_of(match["help"])))
    if len(metrics) != table.count("\nMETRIC("):
        raise ValueError(f"a row of {TABLE} is not in the form that its first comment gives")
    return metrics


def format_row(metric: Metric) -> str:
    value = UNIT_WORDS.get(metric.unit, metric.unit.lower())
    value += ", total" if metric.kind == "TOTAL" else ""
    value += ", by name" if metric.is_per_name else ""
    scopes = ", ".join(metric.scopes).lower().replace("client", "process")
    cells = [f"`{metric.key}`", scopes, value, metric.help]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def format_page() -> str:
    lines = [INTRODUCTION]
    heading = ""
    for metric in read_metrics():
        if metric.heading != heading:
            heading = metric.heading
            lines += ["", f"## {heading}", "", "| Key | Of | Value | Meaning |", 4 * "|---" + "|"]
        lines.append(format_row(metric))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(format_page(), end="")
