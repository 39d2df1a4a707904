"""The cell magic %%ergtop."""
from __future__ import annotations

import ast
import shlex
import sys
from argparse import ArgumentParser
from typing import Any, Callable, NoReturn

from IPython.core.error import UsageError
from IPython.display import display

from ._meter import measure


class _MagicOptions(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage()}")


def _wait_for_gpu() -> None:
    """The cell itself may be what imports PyTorch."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def register(shell: Any) -> None:
    parser = _MagicOptions("%%ergtop", add_help=False)
    parser.add_argument("name", nargs="?")
    for option in "devices", "sources", "root", "demo":
        parser.add_argument(f"--{option}")

    def ergtop(line: str, cell: str) -> Any:
        """%%ergtop [NAME] [--devices LIST] shows the cell's energy, and keeps it in NAME."""
        options = vars(parser.parse_args(shlex.split(line)))
        name = options.pop("name")
        if name and not name.isidentifier():
            parser.error(f"{name!r} cannot be the name of a variable")
        run = _compile_cell(shell, cell)
        measurement = None
        try:
            with measure(_wait_for_gpu, **options) as measurement:
                return run()
        finally:
            if measurement:
                shell.user_ns.update({name: measurement} if name else {})
                display(measurement)

    shell.register_magic_function(ergtop, "cell")


def _compile_cell(shell: Any, cell: str) -> Callable[[], Any]:
    """Like a cell, it gives the value of a last expression. run_cell() would swallow errors."""
    source = shell.transform_cell(cell)
    file = shell.compile.cache(source)
    tree = shell.transform_ast(shell.compile.ast_parse(source, file))
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    statements = shell.compile(tree, file, "exec")
    value = shell.compile(ast.Expression(last.value), file, "eval") if last else None

    def run() -> Any:
        exec(statements, shell.user_global_ns, shell.user_ns)
        return eval(value, shell.user_global_ns, shell.user_ns) if value else None

    return run
