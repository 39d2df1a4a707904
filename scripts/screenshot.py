"""Usage: screenshot.py ERGTOP OUT.svg

Runs `ergtop --demo` in tmux for a minute, and draws its screen as a picture for the README.
"""
import os
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Optional
from xml.sax.saxutils import escape

COLUMNS, ROWS = 120, 34
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 12
DARK, LIGHT = ("#15171c", "#d8dce3"), ("#ffffff", "#1c1e22")
FIRST_COLOURS = ["#000", "#cd3131", "#0a9c54", "#b58900", "#3465d4", "#bc3fbc", "#1198ad", "#ccc"]
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@dataclass(frozen=True)
class Pen:
    colour: Optional[str] = None
    background: Optional[str] = None
    is_bold: bool = False
    is_reversed: bool = False


def palette_colour(number: int) -> str:
    if number < 16:
        return FIRST_COLOURS[number % 8]
    if number >= 232:
        return "#" + 3 * f"{8 + 10 * (number - 232):02x}"
    levels = ((number - 16) // step % 6 for step in (36, 6, 1))
    return "#" + "".join(f"{55 + 40 * level if level else 0:02x}" for level in levels)


def change_pen(pen: Pen, parameters: str) -> Pen:
    codes = iter(int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code == 0:
            pen = Pen()
        elif code in (1, 22):
            pen = replace(pen, is_bold=code == 1)
        elif code in (7, 27):
            pen = replace(pen, is_reversed=code == 7)
        elif code == 38 and next(codes) == 5:
            pen = replace(pen, colour=palette_colour(next(codes)))
        elif code in (48, 49):
            is_set = code == 48 and next(codes) == 5
            pen = replace(pen, background=palette_colour(next(codes)) if is_set else None)
        elif 30 <= code <= 39:
            pen = replace(pen, colour=None if code == 39 else palette_colour(code - 30))
    return pen


def read_runs(screen: str) -> Iterator[tuple[int, list[int], str, Pen]]:
    """Gives the row, the columns, the text and the pen of each run of one look."""
    pen = Pen()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for place, piece in enumerate(re.split(r"\x1b\[([0-9;]*)m", line)):
            if place % 2:
                pen = change_pen(pen, piece)
                continue
            columns = [column]
            for character in piece:
                column += 2 if unicodedata.east_asian_width(character) in "WF" else 1
                columns.append(column)
            yield row, columns, piece, pen


def draw_block(row: int, columns: list[int], eighths: int, colour: str) -> str:
    height = CELL_HEIGHT * eighths / 8
    return (f'<rect x="{columns[0] * CELL_WIDTH}" y="{(row + 1) * CELL_HEIGHT - height:g}" '
            f'height="{height:g}" width="{(columns[-1] - columns[0]) * CELL_WIDTH}" '
            f'fill="{colour}" shape-rendering="crispEdges"/>')


def draw_run(row: int, columns: list[int], text: str, pen: Pen, theme: tuple[str, str]) -> str:
    """Braille is drawn as dots, since few fonts have it, and blocks as shapes that meet."""
    colour, top, shapes = pen.colour or theme[1], row * CELL_HEIGHT, ""
    cells = [(column * CELL_WIDTH, each) for column, each in zip(columns, text)
             if each != " " and not "▁" <= each <= "█"]
    if (pen.is_reversed or pen.background) and text:
        shapes += draw_block(row, columns, 8, pen.background or colour)
        colour = theme[0] if pen.is_reversed else colour
    for run in re.finditer(r"([▁-█])\1*", text):
        shapes += draw_block(row, columns[run.start():run.end() + 1], ord(run[1]) - 0x2580, colour)
    dots = "".join(f"M{x + 2.2 + 4.5 * across:g} {top + 2.2 + 4.5 * down:g}h0"
                   for x, each in cells if ord(each) >> 8 == 0x28
                   for bit, (across, down) in enumerate(BRAILLE_DOTS) if ord(each) >> bit & 1)
    if dots:
        shapes += f'<path d="{dots}" stroke="{colour}"/>'
    letters = "".join(f'<tspan x="{x}">{escape(each)}</tspan>'
                      for x, each in cells if ord(each) >> 8 != 0x28)
    if letters:
        weight = ' font-weight="bold"' if pen.is_bold else ""
        shapes += f'<text y="{top + 14}" fill="{colour}"{weight}>{letters}</text>'
    return shapes


def draw_screen(screen: str, columns: int, theme: tuple[str, str] = DARK) -> str:
    width = columns * CELL_WIDTH + 2 * MARGIN
    height = len(screen.splitlines()) * CELL_HEIGHT + 2 * MARGIN
    shapes = filter(None, (draw_run(*run, theme) for run in read_runs(screen)))
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">\n'
            f'<rect width="100%" height="100%" rx="6" fill="{theme[0]}"/>\n'
            f'<g transform="translate({MARGIN} {MARGIN})" font-size="15" stroke-width="2.6" '
            'stroke-linecap="round" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace">\n'
            + "".join(shapes) + "\n</g></svg>\n")


def capture(ergtop: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket"]
        subprocess.run([*tmux, "new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "env",
                        "-u", "NO_COLOR", "TERM=screen-256color", "LC_ALL=C.UTF-8",
                        f"XDG_CONFIG_HOME={folder}", os.path.abspath(ergtop), "--demo"], check=True)
        try:
            time.sleep(62)
            return subprocess.check_output([*tmux, "capture-pane", "-peN"], encoding="utf-8")
        finally:
            subprocess.run([*tmux, "kill-server"], check=False)


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(draw_screen(capture(sys.argv[1]), COLUMNS), encoding="utf-8")
