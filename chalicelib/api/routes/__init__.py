"""A blueprint for each resource. Every module here has one, named `routes`."""

import pkgutil
from importlib import import_module

from chalicelib.api.routing import Routes


def blueprints() -> list[Routes]:
    return [import_module(f"{__name__}.{module.name}").routes for module in pkgutil.iter_modules(__path__)]
