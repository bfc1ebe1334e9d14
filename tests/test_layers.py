"""Imports point one way."""

import ast
from pathlib import Path

import equiport

ROOT = Path(equiport.__file__).parent
# From the bottom up. Other modules at the package's root are below them all.
LAYERS = [
    "simplex",
    "transport",
    "fairness",
    "counterfactual",
    "plots",
    "report",
    "files",
    "cli",
    "__main__",
    "_r_bridge",
]
ALLOWED = {("fairness/_audit.py", "report")}


def height(name):
    return LAYERS.index(name) if name in LAYERS else -1


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("equiport"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_no_module_imports_from_above():
    upward = {
        (path.relative_to(ROOT).as_posix(), target)
        for path in ROOT.rglob("*.py")
        for target in imported(path)
        if height(target) > height(path.relative_to(ROOT).with_suffix("").parts[0])
    }
    assert upward == ALLOWED
