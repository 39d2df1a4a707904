"""A result as tables, for notebooks and pandas."""
from __future__ import annotations

import math
from typing import Any, Callable, Mapping, Sequence

_TABLES = "regions", "devices", "total", "nodes", "ranks", "processes", "users", "jobs"
_LISTED_ROWS = 40
_METHODS = {"measured": "was read from the sensor, as the region is long enough",
            "fitted": "was separated from the other regions by a regression on the readings",
            "apportioned": "is largely a share by time, and no measurement"}

Row = Mapping[str, Any]


class Tables:
    """A base for what has a result once its `with` block has ended."""

    def _figures(self) -> Row | None:
        raise NotImplementedError

    def to_pandas(self, table: str = "regions") -> Any:
        figures = self._figures()
        if figures is None:
            raise RuntimeError("there are figures only after the `with` block")
        return to_pandas(figures, table)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        figures = self._figures()
        return {"text/html": _as_html(figures), "text/plain": _as_text(figures)} if figures else {}


def to_pandas(figures: Row, table: str = "regions") -> Any:
    """A DataFrame of a result, such as `--json` writes. "total" has a single row."""
    import pandas

    if table not in _TABLES:
        raise ValueError(f"there is no table '{table}'; the choices are {', '.join(_TABLES)}")
    if "runs" in figures:
        runs = [to_pandas(run, table).assign(run=number)
                for number, run in enumerate(figures["runs"], 1)]
        return pandas.concat(runs, ignore_index=True)
    rows = figures.get(table, [])
    if table == "total":
        rows = [{key: value for key, value in figures.items() if not isinstance(value, list)}]
    frame = pandas.json_normalize([{**row, "path": _path(row)} if "path" in row else row
                                   for row in rows])
    return frame.assign(simulated=bool(figures.get("simulated")))


def _path(row: Row) -> str:
    return " / ".join(row["path"]) or str(row["name"])


def _amount(number: float | None, unit: str = "", digits: int = 4) -> str:
    if number is None:
        return "-"
    decimals = digits - 1 - math.floor(math.log10(abs(number))) if number else 0
    return f"{number:.{min(max(decimals, 0), 9)}f} {unit}".rstrip()


def _energy(row: Row) -> str:
    if row.get("uncertainty_j") is None:
        return _amount(row.get("energy_j"), "J")
    return f"{_amount(row['energy_j'], 'J')} ± {_amount(row['uncertainty_j'], 'J', 2)}"


def _per_work(row: Row) -> str:
    return ", ".join(f"{_amount(joules, 'J')} / {unit}"
                     for unit, joules in row.get("energy_per_work_j", {}).items())


def _totals(result: Row) -> list[list[str]]:
    share = {"energy_j": result.get("command_energy_j"),
             "uncertainty_j": result.get("command_uncertainty_j")}
    part = {"energy_j": result.get("share_j"), "uncertainty_j": result.get("share_uncertainty_j")}
    is_shared = "share_j" in result and result["share_j"] < 0.999 * result["energy_j"]
    rows = [["Devices drew", _energy(result) if "energy_j" in result else "not measured"],
            ["Share beside other blocks", _energy(part) if is_shared else ""],
            ["Own share, estimated", _energy(share) if share["energy_j"] is not None else ""],
            ["Per unit of work", _per_work(result)],
            ["Time", _amount(result.get("duration_s"), "s")]]
    if "cost" in result:
        rows.append(["Cost", _amount(result["cost"], result.get("currency", ""), 3)])
    if "co2e_g" in result:
        rows.append(["CO2e", _amount(result["co2e_g"], "g", 3)])
    title = ["ergtop", "SIMULATED" if result.get("simulated") else ""]
    return [title, *(row for row in rows if row[1])]


def _devices(result: Row) -> list[list[str]]:
    return [["Device", "Energy", "Mean"],
            *([f"{device['id']} {device.get('name', '')}", _energy(device),
               _amount(device.get("mean_power_w"), "W")]
              for device in result["devices"] if device["in_total"])]


def _regions(result: Row) -> list[list[str]]:
    rows = result.get("regions", [])[:_LISTED_ROWS]
    return [["Region", "Calls", "Time", "Energy", "Method", "Per unit of work"],
            *([_path(row), f"{row['calls']:.10g}" if "calls" in row else "-",
               _amount(row.get("time_s"), "s"), _energy(row), row.get("method", "-"),
               _per_work(row)] for row in rows)]


def _without_empty_columns(rows: list[list[str]]) -> list[list[str]]:
    kept = [any(cell not in ("", "-") for cell in column[1:]) for column in zip(*rows)]
    return [[cell for cell, is_kept in zip(row, kept) if is_kept] for row in rows]


def _notes(result: Row) -> list[str]:
    methods = {row.get("method") for row in result.get("regions", [])[:_LISTED_ROWS]}
    notes = [f'"{word}" {meaning}.' for word, meaning in _METHODS.items() if word in methods]
    notes += [f"Lost: {loss}" for loss in result.get("losses", [])]
    if result.get("unmeasured"):
        notes.append(f"Not measured: {', '.join(result['unmeasured'])}. 'ergtop doctor' tells why.")
    notes += [f"Other processes shared {device['id']}." for device in result["devices"]
              if device["in_total"] and device.get("shared_with")]
    hidden = len(result.get("regions", [])) - _LISTED_ROWS
    return [f"And {hidden} more regions, which to_pandas() lists.", *notes] if hidden > 0 else notes


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def _draw(result: Row, table: Callable[[list[list[str]]], str], note: Callable[[str], str]) -> str:
    tables = [[[_printable(cell) for cell in row] for row in rows]
              for rows in (_totals(result), _without_empty_columns(_devices(result)),
                           _without_empty_columns(_regions(result))) if len(rows) > 1]
    return "\n".join([*map(table, tables), *(note(_printable(text)) for text in _notes(result))])


def _escape(text: str) -> str:
    """The module html would slow every import of ergtop."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _html_row(cells: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(
        f'<{tag} style="text-align: {"right" if place else "left"}">{_escape(cell)}</{tag}>'
        for place, cell in enumerate(cells)) + "</tr>"


def _html_table(rows: list[list[str]]) -> str:
    body = "".join(_html_row(row, "td") for row in rows[1:])
    return f"<table><thead>{_html_row(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


def _as_html(result: Row) -> str:
    """The classes keep a notebook from taking a name with dollar signs for a formula."""
    body = _draw(result, _html_table, lambda note: f"<p>{_escape(note)}</p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _text_table(rows: list[list[str]]) -> str:
    first, *widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return "".join(line.rstrip() + "\n" for line in lines)


def _as_text(result: Row) -> str:
    return _draw(result, _text_table, str).rstrip()


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext ergtop`."""
    from ._magic import register

    register(shell)
