"""What every server of the campaign would otherwise import after its fork."""

import pkgutil
from importlib import import_module

for name in ("bench.chaos.plugin", "bench.chaos.servers", "skerry.local.emulator", "jsonschema", "aiohttp", "asyncpg"):
    import_module(name)
for package in ("chalicelib.wiring", "chalicelib.providers", "skerry.local.cli"):
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)
