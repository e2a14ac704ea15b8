"""The campaign's model. A message names its own plan, so the right answer is known however often it is asked."""

import random
import re
import threading
from collections import Counter, defaultdict
from dataclasses import replace

from tests.support.vendors import Call, Fail, Raw, Say
from tests.support.vendors.request import SeenRequest

AGENT, SPENDER = "busy", "spender"
MARKER = "plan:"
RESULT = "result/"
TOOLS = {
    "plain": [],
    "long": [],
    "tools": ["safe", "unsafe", "unsafe"],
    "approval": ["guarded", "unsafe"],
    "whoami": ["whoami"],
    "client": ["page", "page"],
}
FAULTS = {
    "model failed": 0.04,
    "model cut off": 0.04,
    "model hung up": 0.02,
    "model stalled": 0.01,
    "model ran out": 0.01,
}


def message(tag: str, plan: str) -> str:
    """`plan` is a key of TOOLS, perhaps after `sub-`, which hands it to a sub-agent."""
    return f"{MARKER}{tag}:{plan};"


def answer_to(text: str) -> str:
    tag, plan = _last_plan(text)
    padding = "x" * 4000 if plan == "long" else ""  # enough to spill events, messages and the run into blobs
    return " ".join(f"{tag}#{number}{padding}" for number in range(12))


def _last_plan(text: str) -> tuple[str, str]:
    """A message that was never answered is joined to the next."""
    return re.findall(rf"{MARKER}([^:]+):([^;]+);", text)[-1]


class Moody:
    def __init__(self, seed: int) -> None:
        self._dice = random.Random(f"model/{seed}")
        self.faults: Counter[str] = Counter()
        self.calm = False
        self.questions: set[str] = set()
        self.results: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        """By tag, the client's results that each request held."""

    def __call__(self, request: SeenRequest) -> Say | Fail | Raw:
        tag, plan = _last_plan(request.prompt)
        self.questions.add(message(tag, plan))
        if results := sorted(said.text for said in request.messages if said.text.startswith(RESULT)):
            self.results[tag].add(tuple(results))
        calls = self._calls(tag, plan) if request.messages[-1].role == "user" else []
        say = Say(calls=calls) if calls else Say(answer_to(request.prompt), delay=0 if self.calm else 0.02)
        [fault] = self._dice.choices([*FAULTS, None], [*FAULTS.values(), 1 - sum(FAULTS.values())])
        if self.calm or fault is None:
            return say
        self.faults[fault] += 1
        match fault:
            case "model failed":
                return Fail(self._dice.choice([429, 500, 503]))
            case "model cut off":
                return replace(say, cut_after=self._dice.randint(1, 12))
            case "model hung up":
                return Raw([{"choices": [{"index": 0, "delta": {"content": "half an "}}]}], then="drop")
            case "model stalled":
                return replace(say, hold=threading.Event(), hold_after=3)
        return Say("half an", stop="length")

    def _calls(self, tag: str, plan: str) -> list[Call]:
        """A token is the same each time that the model is asked, so a repeated step or run shows in the ledger."""
        if plan.startswith("sub-"):
            return [Call("sub_agent", {"agentId": AGENT, "message": message(f"{tag}.sub", plan.removeprefix("sub-"))})]
        return [
            Call(name, {"token": f"{name}/{tag}/{number}", "seconds": self._dice.uniform(0, 0.4)})
            for number, name in enumerate(TOOLS[plan])
        ]
