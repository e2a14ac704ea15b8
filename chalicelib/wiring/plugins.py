"""Loads the operator's plug-ins, and adds their tools to the runtime."""

import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from chalicelib.runs.runtime import Runtime
from chalicelib.tools.decorator import DecoratedTool
from chalicelib.tools.tool import Tool
from chalicelib.wiring.plugin_sources import Plugin, PluginError, find_plugins, sources_of


def load_plugins(runtime: Runtime) -> None:
    """Calls every `plug_in` first, so that a tool which one adds by hand is added in the form that it chose."""
    modules = {}
    for plugin in find_plugins(runtime.platform.settings.plugins):
        with blaming(plugin):
            module = modules[plugin] = _import(plugin)
            if hasattr(module, "plug_in"):
                if isinstance(left_undone := module.plug_in(runtime), Coroutine):
                    left_undone.close()
                    raise TypeError("plug_in must not be async.")
            elif not _tools_in(module):
                place = getattr(module, "__file__", None) or plugin.entry
                raise PluginError(f"{place} has no function with @skerry.tool, and no plug_in(runtime).")
    for plugin, module in modules.items():
        with blaming(plugin):
            for tool in _tools_in(module):
                if not runtime.tools.has(tool):
                    runtime.tools.add(tool)


def _import(plugin: Plugin) -> ModuleType:
    name, source = plugin.top_level, plugin.source
    if source and not sources_of(name):
        spec = importlib.util.spec_from_file_location(name, source / "__init__.py" if source.is_dir() else source)
        assert spec
        assert spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)  # dataclasses and pydantic look it up while it runs
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return importlib.import_module(plugin.module)


def _tools_in(module: ModuleType) -> list[Tool]:
    """A module with `plug_in` decides for itself which of its undecorated tools to add."""
    kind = DecoratedTool if hasattr(module, "plug_in") else Tool
    # isinstance would ask each value for its __class__, and a lazy proxy, such as Django's settings, may raise.
    return [value for value in list(vars(module).values()) if issubclass(type(value), kind)]


@contextmanager
def blaming(plugin: Plugin) -> Iterator[None]:
    """Turns a plug-in's failure into one message that names the file and line."""
    try:
        yield
    except PluginError:
        raise
    except (Exception, SystemExit) as error:
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise PluginError(f"{plugin.entry} failed{_place(error)}: {type(error).__name__}: {cause}") from error


def _place(error: BaseException) -> str:
    """Names the last line that ran in the operator's own code or, for an installed plug-in, in any library."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    python, ours = (sysconfig.get_path("stdlib"), "<"), str(Path(__file__).parents[1])
    installed = [place for place in places if "site-packages" in place[0] and not place[0].startswith(ours)]
    own = [place for place in places if place not in installed and not place[0].startswith((*python, ours))]
    return " at {}, line {}".format(*(own or installed)[-1]) if own or installed else ""
