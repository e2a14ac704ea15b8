"""The operator's plug-ins in a deployment. The bundle has each as a top-level module, whatever path it came from."""

from pathlib import Path
from typing import NamedTuple

from chalicelib.wiring.plugin_sources import (
    PluginError,
    find_plugins,
    imports_from,
    own_sources_of,
    python_files,
    sources_of,
)
from chalicelib.wiring.plugins import blaming

AS_WRITTEN = "SKERRY_PLUGIN_SOURCES"
"""Keeps the operator's paths in the stage, for a later deploy with no env file."""


class BundledPlugins(NamedTuple):
    sources: dict[Path, str]
    """Each file or folder to copy, with its name in the bundle."""
    libraries: set[str]
    """What they import that is not the operator's own, and so is not copied."""
    variables: dict[str, str]
    """The stage's variables, with modules in place of paths."""


def bundle_plugins(variables: dict[str, str]) -> BundledPlugins:
    """Runs no plug-in, because one may need keys or a network that only the stage has."""
    written = variables.get(AS_WRITTEN) or variables.get("SKERRY_PLUGINS", "")
    plugins = find_plugins(written)
    sources: dict[Path, str] = {}
    libraries = set()
    for plugin in plugins:
        if not (tops := [plugin.source] if plugin.source else sources_of(plugin.top_level)):
            raise PluginError(f"{plugin.top_level} must be a module that can be imported here, to be bundled.")
        names = dict.fromkeys(tops, plugin.top_level)
        for name in sorted({name for top in tops for _, name in imports_from(top)}):
            names |= dict.fromkeys(own_sources_of(name), name)
            if name not in names.values():
                libraries.add(name)
        with blaming(plugin):
            for file in (file for source in names for file in python_files(source)):
                compile(file.read_bytes(), file, "exec")
        sources |= {source: name if source.is_dir() else name + source.suffix for source, name in names.items()}
    if any(plugin.source for plugin in plugins):
        variables = variables | {"SKERRY_PLUGINS": ",".join(plugin.module for plugin in plugins), AS_WRITTEN: written}
    return BundledPlugins(sources, libraries, variables)
