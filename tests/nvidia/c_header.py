"""Just enough reading of C headers to list their declarations, and a compiler to judge them."""
import os
import re
import subprocess
from typing import NamedTuple

COMPILER = os.environ.get("ERGTOP_CC", "cc")


class Prototype(NamedTuple):
    result: str
    parameters: list[str]


def without_comments(text: str) -> str:
    return re.sub(r"/\*.*?\*/|//[^\n]*", " ", text, flags=re.S)


def preprocess(source: str, *options: str) -> str:
    return subprocess.run([COMPILER, "-E", "-P", *options, "-xc", "-"], input=source, text=True,
                          stdout=subprocess.PIPE, check=True).stdout


def split_parameters(text: str) -> list[str]:
    parameters = [" ".join(parameter.split()) for parameter in text.split(",")]
    return [] if parameters == ["void"] else parameters


def without_name(parameter: str) -> str:
    return re.sub(r"\w+ ?(\[\w*\])?$", lambda name: "*" if name[1] else "", parameter).strip()


def prototypes(preprocessed: str, prefix: str) -> dict[str, Prototype]:
    pattern = rf"((?:const )?\w+[ *]+)({prefix}\w+) ?\(([^()]*)\) ?;"
    return {name: Prototype(result.strip(), [without_name(p) for p in split_parameters(parameters)])
            for result, name, parameters in re.findall(pattern, " ".join(preprocessed.split()))}


def enum_types(preprocessed: str) -> set[str]:
    return set(re.findall(r"typedef\s+enum[^{;]*\{[^}]*\}\s*(\w+)\s*;", preprocessed))


def same_type(one: str, other: str) -> str:
    return f"__builtin_types_compatible_p({one}, {other})"


def false_claims(preamble: str, claims: list[tuple[str, str]], *options: str) -> list[str]:
    """Compiles (subject, condition) pairs, and gives the subjects of those that do not hold."""
    lines = [f'#line {number} "claim"\n_Static_assert({condition}, "");'
             for number, (_, condition) in enumerate(claims, 1)]
    result = subprocess.run([COMPILER, "-fsyntax-only", "-w", *options, "-xc", "-"], text=True,
                            input="\n".join([preamble, *lines]), stderr=subprocess.PIPE)
    numbers = re.findall(r"^claim:(\d+):", result.stderr, flags=re.M)
    subjects = sorted({claims[int(number) - 1][0] for number in numbers})
    return subjects or ([result.stderr] if result.returncode else [])
