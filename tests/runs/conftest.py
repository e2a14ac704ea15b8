"""A runtime in the test's own process, with quick leases and a queue that the test delivers by hand."""

from dataclasses import replace

import pytest

from chalicelib.platform.ports import LOCAL
from chalicelib.resources.scope import Scope
from chalicelib.wiring import assemble
from tests.support.manual_queue import ManualQueue


@pytest.fixture
def runtime(platform):
    return assemble(replace(platform, queue=ManualQueue(), pace=replace(LOCAL, lease_seconds=1, sync_seconds=0.1)))


@pytest.fixture
def scope(runtime):
    return Scope(runtime.platform, "default")


@pytest.fixture
def intercept(scope, monkeypatch):
    """Puts `wrapper(real, *arguments)` in the place of one of the table's methods."""

    def intercept(name, wrapper):
        real = getattr(scope.table, name)
        monkeypatch.setattr(scope.table, name, lambda *given, **options: wrapper(real, *given, **options))

    return intercept
