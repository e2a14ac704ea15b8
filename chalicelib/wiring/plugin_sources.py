"""Finds the code that SKERRY_PLUGINS names, and the operator's modules that it imports, without running any."""

import ast
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chalicelib.platform.errors import SkerryError


class PluginError(SkerryError):
    def __init__(self, message: str) -> None:
        super().__init__(f"SKERRY_PLUGINS: {message}")


class Plugin(NamedTuple):
    entry: str
    """The module or path, as the operator wrote it."""
    module: str
    """The name to import. That of a file is made up if `import` would find something else under the file's own."""
    source: Path | None = None
    """For a path: the file, or the folder of the outermost package that holds it."""

    @property
    def top_level(self) -> str:
        return self.module.partition(".")[0]


def find_plugins(variable: str) -> list[Plugin]:
    """Also adds the files' folders and the working directory to `sys.path`.

    They go last, so that an operator's `email.py` or `calendar.py` never replaces a module that the server needs.
    """
    entries = list(_entries(variable))
    files = {entry: _locate(entry) for entry in entries if _is_path(entry)}
    folders = list(dict.fromkeys([*(source.parent for source, _ in files.values()), Path.cwd()])) if entries else []
    sys.path.extend([str(folder) for folder in folders if str(folder) not in sys.path])
    plugins = [_name_file(entry, *files[entry]) if entry in files else Plugin(entry, entry) for entry in entries]
    if len(folders) > 1:
        for source, _ in files.values():
            _require_own_siblings(source, folders)
    return list({plugin.module: plugin for plugin in plugins}.values())


def _entries(variable: str) -> Iterator[str]:
    """Commas separate entries. So do spaces, unless they are part of a path."""
    for part in map(str.strip, variable.split(",")):
        words = part.split()
        is_list = not _exists(part) and all(_exists(word) for word in words if _is_path(word))
        yield from words if is_list or not _is_path(part) else [part]


def _is_path(entry: str) -> bool:
    return entry.endswith(".py") or "/" in entry or os.sep in entry


def _path(entry: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(entry)))  # noqa: PTH111 (pathlib raises for an unknown user)


def _exists(entry: str) -> bool:
    return os.path.exists(_path(entry))  # noqa: PTH110 (pathlib raises for a name that is too long)


def _locate(entry: str) -> tuple[Path, list[str]]:
    """Gives the top-level file or package, and the names that lead from it to the plug-in."""
    source = _path(entry)
    if not _exists(entry):
        raise PluginError(f"There is no file {source}. Separate plug-ins with commas.")
    if source.name == "__init__.py":
        source = source.parent
    if not ((source / "__init__.py").is_file() if source.is_dir() else source.suffix == ".py"):
        raise PluginError(f"{source} must be a .py file, or a folder with an __init__.py.")
    inner: list[str] = []
    while source.with_name("__init__.py").is_file() and source.parent.name:
        source, inner = source.parent, [source.stem, *inner]
    return source, inner


def _name_file(entry: str, source: Path, inner: list[str]) -> Plugin:
    """Prefers the file's own name, so that a sibling which imports it gets the same module."""
    name = source.stem
    if not (name.isidentifier() and sources_of(name) == [source]):
        name = re.sub(r"\W", "_", name) + "_" + hashlib.sha256(bytes(source)).hexdigest()[:8]
    return Plugin(entry, ".".join([name, *inner]), source)


def sources_of(name: str) -> list[Path]:
    """The file or folders that `import name` would read, for a name with no dot."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # an empty name, or __main__
        return []
    if spec and spec.submodule_search_locations:
        return [Path(folder).resolve() for folder in spec.submodule_search_locations]
    return [Path(spec.origin).resolve()] if spec and spec.has_location and spec.origin else []


def python_files(source: Path) -> list[Path]:
    files = source.rglob("*.py") if source.is_dir() else [source]
    return sorted(file for file in files if not any(part.startswith(".") for part in file.relative_to(source).parts))


def imports_from(source: Path) -> Iterator[tuple[Path, str]]:
    """Each file and top-level name of an import in `source`, or in the operator's modules that it leads to."""
    sources = [source]
    for one in sources:
        for file in python_files(one):
            for name in sorted(_imported_names(file) - sys.stdlib_module_names - {"chalicelib", "skerry"}):
                yield file, name
                sources.extend([found for found in own_sources_of(name) if found not in sources])


def own_sources_of(name: str) -> list[Path]:
    """Like `sources_of`, but gives nothing for an installed library."""
    return [source for source in sources_of(name) if not any(source.parent.glob("*.dist-info"))]


def _imported_names(file: Path) -> set[str]:
    modules: list[str] = []
    with suppress(SyntaxError, ValueError, OSError):  # whoever compiles the file reports it
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


def _require_own_siblings(source: Path, folders: list[Path]) -> None:
    """A process has one module of each name, so one of two plug-ins would silently get the other's `helpers.py`."""
    for file, name in imports_from(source):
        sibling = source.with_name(name)
        has_sibling = sibling.with_suffix(".py").is_file() or (sibling / "__init__.py").is_file()
        others = [found for found in sources_of(name) if found.parent != source.parent and found.parent in folders]
        if has_sibling and others:
            raise PluginError(f"{file} imports {name}, and would get {others[0]} in place of its own. Rename one.")
