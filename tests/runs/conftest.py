"""A runtime in the test's own process, with quick leases and a queue that the test delivers by hand."""

from dataclasses import replace

import pytest

from chalicelib.platform.ports import LOCAL
from chalicelib.resources.scope import Scope
from chalicelib.wiring import assemble
from tests.support.manual_queue import ManualQueue


@pytest.fixture
def lease_seconds():
    """A test that counts writes, or needs a retry, overrides this: renewals are writes, and retries last one lease."""
    return 1


@pytest.fixture
def runtime(platform, lease_seconds):
    pace = replace(LOCAL, lease_seconds=lease_seconds, sync_seconds=0.1)
    return assemble(replace(platform, queue=ManualQueue(), pace=pace))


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
