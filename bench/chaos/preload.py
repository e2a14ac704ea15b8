"""What every server of the campaign would otherwise import and build after its fork."""

import gc
import pkgutil
from importlib import import_module

from chalicelib.resources.base import CamelModel

LIBRARIES = "aiohttp asyncpg bm25s bs4 cronsim cryptography.fernet httpcore2 jsonschema regex standardwebhooks uvloop"
PACKAGES = "assistant knowledge.index knowledge.sites providers runs tools.builtin wiring"
MODULES = "knowledge.formats.html platform.guarded_transport tools.validation"

for name in ("bench.chaos.plugin", "bench.chaos.servers", "skerry.local.emulator", *LIBRARIES.split()):
    import_module(name)
for name in MODULES.split():
    import_module(f"chalicelib.{name}")
for package in ("skerry.local.cli", *(f"chalicelib.{name}" for name in PACKAGES.split())):
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)


def build_validators(model: type[CamelModel]) -> None:
    model.model_rebuild(raise_errors=False)
    for subclass in model.__subclasses__():
        build_validators(subclass)


build_validators(CamelModel)
gc.freeze()  # or each server's collector would walk all this, and so copy its pages
