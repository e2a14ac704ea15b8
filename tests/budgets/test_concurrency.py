"""Two servers share one budget."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from tests.support.budgets import set_budget, spent
from tests.support.server import eventually, ok
from tests.support.vendors import Say

RUNS, LIMIT = 100, 30_000


def test_a_hundred_runs_at_once_on_two_servers_pass_a_budget_by_less_than_one_call(own_server, model, marker):
    """No call ends before every run is accepted, so only the holds keep them from all starting."""
    servers = [first := own_server(), own_server(data_dir=first.data_dir)]
    agent, budget = first.agent(systemPrompt="Be brief."), set_budget(first, maxTokens=LIMIT)
    model.script(marker, Say("An answer.", hold=(all_accepted := Event())))
    message = marker + " word" * 1000

    with ThreadPoolExecutor(20) as pool:
        accepted = list(pool.map(lambda number: servers[number % 2].submit(message, agentId=agent), range(RUNS)))
    eventually(lambda: len(model.requests(marker)) > 1)
    all_accepted.set()
    runs = [first.finished(each["runId"]) for each in accepted]

    total, one_call = ok(first.api.get("/usage"))["total"]["totalTokens"], max(r["usage"]["totalTokens"] for r in runs)
    assert LIMIT <= total < LIMIT + one_call
    assert spent(servers[1], budget)["tokens"] == total
    calls = len(model.requests(marker))
    assert Counter(run.get("errorCode") for run in runs) == {None: calls, "budget_exhausted": RUNS - calls}
