"""Fails if the top-level modules of a crate import each other in a circle, and prints the circle."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

CRATES = Path(__file__).resolve().parent.parent / "crates"


def first_names(code: str, root: str) -> Iterator[str]:
    """The name after `root::` in every path, and after `root::{` the first name of each item."""
    for match in re.finditer(rf"(?<![\w:]){root}::(\w+|\{{[^;]*)", code):
        depth, previous = 0, ""
        for token in re.findall(r"\w+|[{},]", match[1]):
            depth += (token == "{") - (token == "}")
            if depth <= 1 and previous in ("", "{", ",") and token.isidentifier():
                yield token
            previous = token


def imports(source: Path) -> dict[str, set[str]]:
    """For each top-level module, the others that it uses, directly or through a name that the crate's root exports."""
    modules = {path.stem for path in source.iterdir()} - {"lib", "main"}
    exports = re.findall(r"use (?:crate::)?(\w+)::([^;]*)", (source / "lib.rs").read_text())
    homes = {name: module for module, items in exports if module in modules for name in re.findall(r"\w+", items)}
    homes |= {module: module for module in modules}
    used: dict[str, set[str]] = {module: set() for module in modules}
    for path in source.rglob("*.rs"):
        module = Path(path.relative_to(source).parts[0]).stem
        if module in modules:
            code = re.sub(r"//.*", "", path.read_text())
            is_top = path in (source / f"{module}.rs", source / module / "mod.rs")
            names = first_names(code, "(?:crate|super)" if is_top else "crate")
            used[module] |= {homes[name] for name in names if name in homes} - {module}
    return used


def main() -> None:
    for source in sorted(CRATES.glob("*/src")):
        try:
            TopologicalSorter(imports(source)).prepare()
        except CycleError as error:
            circle = " uses ".join(reversed(error.args[1]))
            raise SystemExit(f"In {source.parent.name}, {circle}. Move what they share into a lower module.") from None


if __name__ == "__main__":
    main()
