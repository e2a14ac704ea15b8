"""What every server of the campaign would otherwise import after its fork."""

import pkgutil
from importlib import import_module

for name in ("bench.chaos.plugin", "bench.chaos.servers", "local.emulator", "jsonschema", "openai.resources.chat"):
    import_module(name)
for package in ("chalicelib.wiring", "chalicelib.providers", "local.cli"):
    for module in pkgutil.iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")
