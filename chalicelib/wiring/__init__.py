"""Makes a `Runtime`: first all that is built in, then the operator's plug-ins from SKERRY_PLUGINS."""

from importlib import import_module

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.ports import Platform
from chalicelib.providers.local_model import LocalModel
from chalicelib.providers.models import Models
from chalicelib.runs.engine.leases import Leases
from chalicelib.runs.runtime import Runtime
from chalicelib.wiring import built_in


def assemble(platform: Platform, local_model: LocalModel | None = None) -> Runtime:
    runtime = Runtime(platform, Models(platform, local_model), Leases(platform))
    built_in.plug_in(runtime)
    for name in platform.settings.plugins.replace(",", " ").split():
        try:
            plug_in = import_module(name).plug_in
        except (ImportError, AttributeError) as error:
            raise SkerryError(f"SKERRY_PLUGINS: {name} must be a module with plug_in(runtime): {error}") from error
        plug_in(runtime)
    return runtime


def on_aws() -> Runtime:
    from chalicelib.platform.aws.deployed import deployed_platform

    return assemble(deployed_platform())
