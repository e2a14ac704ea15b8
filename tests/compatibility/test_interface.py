"""Nothing that a release offered is gone from today's routes, commands or variables."""

import json
from pathlib import Path

import pytest

from tests.compatibility import interface
from tests.compatibility.breaks import command_breaks, openapi_breaks

pytestmark = pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("release-*")), ids=lambda p: p.name)


def snapshot(release, name):
    return json.loads((release / f"{name}.json").read_text())


def test_nothing_is_gone_from_the_openapi_document(release, embedded):
    breaks = list(openapi_breaks(snapshot(release, "openapi"), interface.openapi(embedded)))
    assert not breaks, "\n".join(breaks)


def test_nothing_is_gone_from_the_commands(release):
    breaks = list(command_breaks(snapshot(release, "commands"), interface.commands()))
    assert not breaks, "\n".join(breaks)


def test_no_variable_is_gone_from_the_manual(release):
    assert set(snapshot(release, "variables")) - set(interface.variables()) == set()
