"""What a trial's runs did, and whether that is what its case expects."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chalicelib.platform.table import Table
from chalicelib.resources.evals import Expectations, Verdict
from chalicelib.runs.agent.retrieval import RetrievalStep
from chalicelib.runs.agent.timeline import ToolCallStep, timeline_in
from chalicelib.runs.engine.records import StoredRun
from chalicelib.runs.engine.steps import Steps

MATCH_SECONDS = 1


@dataclass(frozen=True)
class Observed:
    run: StoredRun
    """The last turn's."""
    calls: list[ToolCallStep]
    """Of all turns."""
    retrieved: list[str]
    """The documents that were found before a turn's first model call, as they are for a model with no tools."""

    @classmethod
    async def read(cls, table: Table, runs: Sequence[StoredRun]) -> "Observed":
        stored = [await Steps.read(table, run.run_id) for run in runs]
        calls = [step for steps in stored for step in timeline_in(steps) if isinstance(step, ToolCallStep)]
        searches = [search for steps in stored for search in steps.of_type(RetrievalStep).values()]
        return cls(runs[-1], calls, [document.name for search in searches for document in search.documents])

    @property
    def tools(self) -> list[str]:
        """An assistant's actions that reach outside count as calls."""
        actions = [each.type for each in self.run.action_results or () if each.type in ("api_request", "send_email")]
        return list(dict.fromkeys([*(call.name for call in self.calls), *actions]))

    @property
    def sources(self) -> list[str]:
        """What an assistant cited. Other agents cite nothing, so for them it is what their searches found."""
        if self.run.sources is not None:
            return [source.name for source in self.run.sources]
        results = [call.result for call in self.calls if call.name == "search_knowledge"]
        found = [each.get("documents") for each in results if isinstance(each, dict)]
        hits = [hit for documents in found if isinstance(documents, list) for hit in documents]
        names = [str(hit["name"]) for hit in hits if isinstance(hit, dict) and "name" in hit]
        return list(dict.fromkeys([*self.retrieved, *names]))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) or "none"


def verdicts_on(seen: Observed, expect: Expectations) -> Iterator[Verdict]:
    """All but the judge's."""
    answer, route = seen.run.content or "", seen.run.route
    for check, texts, wanted in (("contains", expect.contains, True), ("notContains", expect.not_contains, False)):
        for text in texts or ():
            is_there = _plain(text) in _plain(answer)
            detail = f"the answer {'has' if is_there else 'lacks'} {text!r}"
            yield Verdict(check=check, passed=is_there == wanted, detail=detail)
    if expect.matches is not None:
        yield _match(expect.matches, answer)
    if (tools := expect.tools_called) is not None:
        passed = set(tools) <= set(seen.tools) if tools else not seen.tools
        yield Verdict(
            check="toolsCalled", passed=passed, detail=f"expected {_listed(tools)}; called {_listed(seen.tools)}"
        )
    if (sources := expect.sources) is not None:
        names = {part for name in seen.sources for part in (name, name.rpartition("/")[2])}
        passed = set(sources) <= names if sources else not names
        yield Verdict(
            check="sources", passed=passed, detail=f"expected {_listed(sources)}; got {_listed(seen.sources)}"
        )
    for question, expected, actual in (
        ("flow", expect.flow, route.flow_id if route else None),
        ("faq", expect.faq, route.faq_id if route else None),
        ("human", expect.human, seen.run.escalation is not None),
    ):
        if expected is not None:
            yield Verdict.on_route(question, expected, actual)


def _match(pattern: str, answer: str) -> Verdict:
    import regex  # type: ignore[import-untyped]

    try:
        found = regex.search(pattern, answer, timeout=MATCH_SECONDS, concurrent=True) is not None
    except (TimeoutError, regex.error):
        return Verdict(check="matches", passed=False, detail=f"{pattern!r} could not be tried within a second")
    detail = f"the answer {'matches' if found else 'does not match'} {pattern!r}"
    return Verdict(check="matches", passed=found, detail=detail)
