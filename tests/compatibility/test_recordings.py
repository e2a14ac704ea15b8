"""Recordings that a release made still replay."""

from pathlib import Path

import pytest

from tests.compatibility.interface import run_command

RECORDINGS = sorted(Path(__file__).parent.glob("release-*/recordings/*.json"))


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_recording_replays_with_no_difference(recording, capsys):
    with pytest.raises(SystemExit):
        run_command("replay", recording)
    printed = capsys.readouterr().out
    assert printed.startswith("No difference"), printed
