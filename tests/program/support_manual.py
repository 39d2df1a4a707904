"""Finds the commands and the links in the manual's pages."""

import re

from support import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
FENCED = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
INDENTED = re.compile(r"(?m)(?<=\n\n)(?:\n* {4}.*\n)+")


def commands_in(text):
    """The lines of indented blocks and of those fenced as `sh`, without their comments.

    In a block that has lines with the prompt "$ ", the others are output.
    """
    def indent(fenced):
        lines = re.sub(r"(?m)^(?=.)", "    ", fenced[2]) if fenced[1] == "sh" else ""
        return f"```\n\n{lines}```"

    for block in INDENTED.findall(FENCED.sub(indent, text)):
        lines = [line.strip() for line in re.sub(r"\\\n\s*", "", block).splitlines()]
        typed = [line[2:] for line in lines if line.startswith("$ ")] or lines
        yield from filter(None, (re.sub(r"(^|\s+)#.*", "", line) for line in typed))


def anchors_in(text):
    """As GitHub makes them of headings."""
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", text))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_in(text):
    """The path and the anchor of each link that stays in the project. Either may be empty."""
    return re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text))
