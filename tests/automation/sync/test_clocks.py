"""Clocks stay small however many processes count in them, and forgetting never hides a change."""

import random
from dataclasses import replace
from itertools import permutations

import pytest

from chalicelib.automation.sync import ledger
from chalicelib.resources.scope import Scope
from chalicelib.resources.skills import SKILLS, Skill
from chalicelib.resources.sync import NAMES_KEPT, Ref, Version


async def versions_noticed_by(platform, processes):
    """A skill is edited once for each process, which then looks at it."""
    scope, found = Scope(platform, "default"), []
    await SKILLS.create(scope, Skill(id="brief", prompt="."))
    for process in processes:
        await SKILLS.update(scope, "brief", lambda skill: skill.model_copy(update={"prompt": f"{skill.prompt}."}))
        looking = Scope(replace(platform, process_id=process), "default")
        found.append((await ledger.look(looking, Ref(kind="skill", id="brief"))).entry)
    return found


async def test_processes_that_take_turns_keep_a_name_each(platform):
    assert len((await versions_noticed_by(platform, ["one", "two"] * 5))[-1].clock) == 2


async def test_a_clock_stops_growing_and_still_includes_the_versions_before_it(platform):
    *earlier, last = await versions_noticed_by(platform, [f"start{n}" for n in range(NAMES_KEPT + 20)])
    assert len(last.clock) == NAMES_KEPT
    assert [last.includes(each) for each in earlier] == [False] * 20 + [True] * (NAMES_KEPT - 1)
    assert [each for each in earlier if each.includes(last)] == []


@pytest.mark.parametrize("names_kept", [2, 5, 1000])
def test_a_version_includes_only_what_led_to_it(monkeypatch, names_kept):
    """Four installations, each with processes that come and go, are held against their whole histories."""
    monkeypatch.setattr("chalicelib.resources.sync.NAMES_KEPT", names_kept)
    chance = random.Random(names_kept)
    versions, histories = [Version(kind="skill", id="brief")] * 4, [frozenset()] * 4
    for step in range(3000):
        one, other = chance.sample(range(4), 2)
        if chance.random() < 0.3:
            versions[one] = versions[one].advanced(f"at{one}by{chance.randrange(6)}")
            histories[one] |= {step}
            continue
        includes, should = versions[one].includes(versions[other]), histories[one] >= histories[other]
        assert includes == should or (should and names_kept < 24), step
        versions[one] = versions[one].joined(versions[other])
        histories[one] |= histories[other]
        assert versions[one].includes(versions[other]), step
    for _ in range(5):
        for one, other in permutations(range(4), 2):
            if not versions[one].includes(versions[other]):
                versions[one] = versions[one].joined(versions[other])
    assert [one.includes(other) for one, other in permutations(versions, 2)] == [True] * 12
