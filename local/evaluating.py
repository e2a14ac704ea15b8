"""An eval file on a server, and its results for a terminal and for CI."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement

import httpx2
import yaml
from pydantic import ConfigDict, Field, TypeAdapter

from chalicelib.platform.errors import Invalid, SkerryError
from chalicelib.platform.terminal import printable, printable_prose
from chalicelib.resources.evals import MOST_TRIALS, Cases, EvalCase, EvalOptions, Evaluation, TrialResult, Verdict
from chalicelib.resources.server_settings import ModelName
from chalicelib.resources.yaml_text import as_yaml

from .api_client import ErrorReply
from .project.yaml_files import read_yaml

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.2, 2.0
OUTAGE_SECONDS = 120
TITLE_WIDTH = 50


class EvalFile(Cases):
    model_config = ConfigDict(extra="forbid")

    agent: str = Field(min_length=1)
    judge_model: ModelName | None = None


class _GrowingFile(EvalFile):
    cases: list[EvalCase] = Field(default_factory=list, max_length=MOST_TRIALS - 1)


class Outcome(NamedTuple):
    evaluation: Evaluation
    results: list[TrialResult]

    @property
    def by_case(self) -> list[list[TrialResult]]:
        repeat = self.evaluation.repeat
        return [self.results[start : start + repeat] for start in range(0, len(self.results), repeat)]


def evaluate(client: httpx2.Client, variants: Sequence[EvalOptions], cases: list[EvalCase]) -> list[Outcome]:
    given = {"cases": [case.to_json() for case in cases]}
    return carry_out(client, [("/evals", options.to_json() | given) for options in variants])


def carry_out(client: httpx2.Client, requests: Sequence[tuple[str, object]]) -> list[Outcome]:
    """Posts each body to its route, and waits for all. Ctrl-C, or one that is refused, deletes what was started."""
    paths: list[str] = []
    try:
        for route, body in requests:
            paths.append(f"/evals/{client.post(route, json=body).json()['eval']['id']}")
        return [_outcome(client, path) for path in paths]
    except (KeyboardInterrupt, SkerryError):
        for path in paths:
            with suppress(ErrorReply, httpx2.TransportError):  # the first error is the one to tell
                client.delete(path)
        raise


def _outcome(client: httpx2.Client, path: str) -> Outcome:
    pause = FIRST_PAUSE_SECONDS
    while (evaluation := Evaluation.model_validate(_read(client, path).json()["eval"])).status == "running":
        time.sleep(pause)
        pause = min(pause * 1.5, LONGEST_PAUSE_SECONDS)
    results = _read(client, f"{path}/results").json()["results"]
    return Outcome(evaluation, TypeAdapter(list[TrialResult]).validate_python(results))


def _read(client: httpx2.Client, path: str) -> httpx2.Response:
    """An evaluation goes on through a restart of its server, so this waits for the server to come back."""
    for attempt in range(round(OUTAGE_SECONDS / LONGEST_PAUSE_SECONDS)):
        try:
            return client.get(path)
        except (httpx2.TransportError, ErrorReply) as error:
            if isinstance(error, ErrorReply) and error.status not in (502, 503, 504):
                raise
        if not attempt:
            print("The server does not answer. Waiting for it to come back.", file=sys.stderr)
        time.sleep(LONGEST_PAUSE_SECONDS)
    return client.get(path)


def _said(verdict: Verdict) -> str:
    by = f" (a model's verdict, by {verdict.judged_by})" if verdict.judged_by else ""
    return printable_prose(f"{verdict.check}{by}: {' '.join(verdict.detail.split())}")


def _passes(trials: Sequence[TrialResult]) -> int:
    return sum(trial.passed for trial in trials)


def _row(result: str, title: str, trials: Sequence[TrialResult]) -> str:
    tokens, seconds = sum(each.tokens for each in trials), sum(each.seconds or 0 for each in trials)
    cost = "-" if any(each.cost is None for each in trials) else f"{sum(each.cost or 0 for each in trials):.4f}"
    if len(title := printable(title)) > TITLE_WIDTH:
        title = title[: TITLE_WIDTH - 1] + "…"
    return f"{result:<12}{title:<{TITLE_WIDTH}}{tokens:>9,}{cost:>10}{seconds:>8.1f}s"


def table(outcome: Outcome) -> Iterator[str]:
    """Under a case stand its failed checks, and every verdict of a model's."""
    evaluation = outcome.evaluation
    yield f"{evaluation.agent_id}, revision {evaluation.agent_revision} ({evaluation.id})"
    yield f"{'Result':<12}{'Case':<{TITLE_WIDTH}}{'Tokens':>9}{'Cost':>10}{'Time':>9}"
    for trials in outcome.by_case:
        count = f" {_passes(trials)}/{len(trials)}" if len(trials) > 1 else ""
        yield _row(("pass" if _passes(trials) == len(trials) else "FAIL") + count, trials[0].title, trials)
        lines = [_said(each) for trial in trials for each in trial.verdicts if each.judged_by or not each.passed]
        lines += [printable(note) for trial in trials for note in trial.notes or ()]
        lines += [f"see {trial.run_id}" for trial in trials if trial.run_id and not trial.passed][:1]
        yield from (f"{'':<14}{line}" for line in dict.fromkeys(lines))
    yield _row("", f"{evaluation.passed} passed, {evaluation.failed} failed", outcome.results)


def comparison(now: Outcome, before: Outcome) -> Iterator[str]:
    yield f"\nAgainst revision {before.evaluation.agent_revision}:"
    changed = [pair for pair in zip(before.by_case, now.by_case, strict=True) if _passes(pair[0]) != _passes(pair[1])]
    for old, new in changed:
        word = "better" if _passes(new) > _passes(old) else "worse"
        yield f"{word:<12}{printable(new[0].title)} ({_passes(old)}/{len(old)}, now {_passes(new)}/{len(new)})"
    if not changed:
        yield "Every case went the same way."
    yield _row("before", f"{before.evaluation.passed} passed, {before.evaluation.failed} failed", before.results)


def write_junit(outcome: Outcome, path: Path) -> None:
    evaluation = outcome.evaluation
    suites = Element("testsuites")
    counts = {"tests": str(evaluation.trials), "failures": str(evaluation.failed), "errors": "0"}
    suite = SubElement(suites, "testsuite", counts, name=printable(evaluation.name or evaluation.agent_id))
    for result in outcome.results:
        name = printable(result.title) + (f" [{result.repeat + 1}]" if evaluation.repeat > 1 else "")
        case = SubElement(
            suite, "testcase", name=name, classname=evaluation.agent_id, time=f"{result.seconds or 0:.3f}"
        )
        if failed := [_said(verdict) for verdict in result.verdicts if not verdict.passed]:
            SubElement(case, "failure", message="; ".join(failed)).text = printable_prose(result.answer or "")
    _save(path, lambda: ElementTree(suites).write(path, encoding="utf-8", xml_declaration=True))


def add_case(path: Path, agent_id: str, case: EvalCase) -> None:
    """Adds to the file's text, so that its comments, layout, encoding and line ends stay."""
    text, encoding = as_yaml({"agent": agent_id}), "utf-8"
    if path.exists() and path.stat().st_size:
        if (agent := read_yaml(path, _GrowingFile).agent) != agent_id:
            raise Invalid(f"{path} is for the agent {agent!r}, and the run is of {agent_id!r}.")
        saved = path.read_bytes()
        text = saved.decode(encoding := yaml.reader.Reader(saved).encoding or encoding)
    line_end = "\r\n" if "\r\n" in text else "\n"
    before, indent, after = _around_next_case(path, text.replace("\r\n", "\n").removesuffix("\n") + "\n")
    added = "".join(" " * indent + line for line in as_yaml([case.to_json()]).splitlines(keepends=True))
    _save(path, lambda: path.write_text(before + added + after, encoding=encoding, newline=line_end))


def _around_next_case(path: Path, text: str) -> tuple[str, int, str]:
    """The text before the place for a new case, the case's indentation, and the text after it."""
    document = yaml.compose(text, yaml.BaseLoader)
    assert isinstance(document, yaml.MappingNode), "it has just been read or written"
    cases = next((value for key, value in document.value if key.value == "cases"), None)
    if document.flow_style or (cases and cases.value and getattr(cases, "flow_style", False)):
        raise Invalid(f"{path} has its cases in brackets. Write them as a list of lines that begin with `- `.")
    if cases is None:
        return text[: document.end_mark.index] + "cases:\n", 2, text[document.end_mark.index :]
    start, end = cases.start_mark.index, cases.end_mark.index
    if not (isinstance(cases, yaml.SequenceNode) and cases.value):
        rest_of_line, _, after = text[end:].partition("\n")
        return f"{text[:start].rstrip(' ')}{rest_of_line}\n", 2, after
    lines = text[:end].splitlines(keepends=True)
    while lines[-1].startswith("#"):  # such a comment is about what follows the cases
        end -= len(lines.pop())
    return text[:end], cases.start_mark.column, text[end:]


def _save(path: Path, write: Callable[[], object]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write()
    except OSError as error:
        raise SkerryError(f"Cannot write {path}: {error.strerror}.") from None
