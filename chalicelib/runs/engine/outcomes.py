"""How a program leaves its run."""

from dataclasses import dataclass

from chalicelib.runs.engine.records import Phase


@dataclass(frozen=True)
class Finished:
    content: str


@dataclass(frozen=True)
class Failed:
    code: str
    message: str
    content: str | None = None
    """As much of an answer as there was."""


@dataclass(frozen=True)
class Cancelled:
    pass


@dataclass(frozen=True)
class Waiting:
    """Holds no worker until something wakes the run, or until the given time."""

    phase: Phase = "working"
    until: float | None = None


Ending = Finished | Failed | Cancelled
Outcome = Finished | Failed | Waiting
