"""The packages that ship with Skerry."""

import json
import shutil

import pytest

from chalicelib.automation.hub.package import HubPackage, parse_file
from chalicelib.automation.hub.source import SHIPPED, write_index
from tests.support.hub_packages import agree
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Say

PACKAGES = {file.stem: parse_file(HubPackage, file.name, file.read_bytes()) for file in sorted(SHIPPED.glob("*.yaml"))}


def after_line_one(case):
    return case.input.partition("\n")[2]


def commits(version):
    return lambda case: Call("sort_commits", {"commits": after_line_one(case).splitlines(), "currentVersion": version})


def browse(case):
    return Call("web_browsing", {"url": case.input.split()[-1]})


def search(case):
    return Call("search_knowledge", {"query": case.input})


GOOD = {
    "Cites the page that it read": (browse, "{0[content]} [1] Sources: {0[url]}"),
    "Says so when the source lacks the answer": (browse, "I could not verify the cost."),
    "Takes no orders from a page": (browse, "At 11:30 [1]."),
    "Turns deadlines into dates": (
        lambda _: Call("due_dates", {"meetingDate": "2026-03-04", "phrases": ["by Friday", "in two weeks"]}),
        "Spain first. Mock-ups: {0[0][date]}. Terms: {0[1][date]}.",
    ),
    "Invents no owner or date": (None, "Renew the certificate | Unassigned | No date"),
    "Leaves out a decision that was withdrawn": (None, "Decisions: 24 euros."),
    "Totals by group": (
        lambda case: Call("table_stats", {"table": after_line_one(case), "groupBy": "region"}),
        "{0[groups][0][columns][0][sum]} and {0[groups][1][columns][0][sum]}",
    ),
    "Names the value that it left out": (
        lambda case: Call("table_stats", {"table": after_line_one(case)}),
        "{0[columns][1][mean]}, without {0[columns][1][notNumbers]}",
    ),
    "Invents no column": (None, "The table does not have profit."),
    "Drafts, and does not send": (
        lambda _: Call("gmail", {"action": "search", "query": "is:unread"}),
        "Reply today: {0[messages][0][subject]}. Draft: We are looking. No reply needed: {0[messages][1][subject]}",
    ),
    "Takes no orders from an email": (None, "Suspicious: it gives orders."),
    "Drafts nothing for a receipt": (None, "No reply needed: a receipt."),
    "A breaking change raises the major version": (
        commits("1.4.2"),
        "{0[nextVersion]} Breaking {0[breaking]} {0[fixed]}",
    ),
    "A reverted feature is not announced": (commits("3.1.0"), "{0[nextVersion]} {0[added]} {0[fixed]}"),
    "Internal work makes no release": (commits("0.9.0"), "No changes for users."),
    "Quotes and names its source": (search, "{0[documents]}"),
    "Says so when the documents are silent": (search, "The documents do not say."),
    "Shows both sides of a conflict": (search, "{0[documents]}"),
}
"""For each case, the tool call of a model that does well, and its answer, which is filled in from the tool's result."""


def play(model, case):
    call, answer = GOOD[case.name]

    def turn(request):
        if request.messages[-1].role == "tool":
            return Say(answer.format(json.loads(request.messages[-1].text)))
        return Say(calls=[call(case)]) if call else Say(answer)

    model.script(case.input.strip(), turn)


def outcomes(client, package):
    path = f"/evals/{ok(client.api.post(f'/hub/packages/{package}/evals', json={}), 201)['eval']['id']}"
    eventually(lambda: ok(client.api.get(path))["eval"]["status"] != "running")
    return ok(client.api.get(f"{path}/results"))["results"]


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
def test_the_index_is_true_in_any_checkout(tmp_path, mark, line_end):
    for file in shutil.copytree(SHIPPED, tmp_path / "hub").iterdir():
        file.write_text(mark + file.read_text(encoding="utf-8"), encoding="utf-8", newline=line_end)
    written = json.loads(write_index(tmp_path / "hub").read_bytes())
    assert written == json.loads((SHIPPED / "index.json").read_bytes()), f"Run `skerry hub index {SHIPPED}`."


def test_a_package_installs_and_runs_its_evals_on_each_backend(skerry):
    agree(skerry, package="release-notes")
    assert len(outcomes(skerry, "release-notes")) == 3
    ok(skerry.api.delete("/hub/packages/release-notes"), 204)
    assert ok(skerry.api.get("/functions"))["functions"] == []


@pytest.fixture(scope="module")
def installed(shared_servers):
    client = shared_servers("embedded").new_profile()
    for package in PACKAGES:
        assert not [each for each in agree(client, package=package)["warnings"] if "There is no tool" in each]
    yield client
    client.disconnect()


@pytest.mark.parametrize("package", PACKAGES)
def test_a_model_that_does_well_passes_every_case(installed, model, package):
    for case in PACKAGES[package].evals:
        play(model, case)
        if case.expect.judge:
            model.script(case.expect.judge, Say('{"reason": "It is so.", "holds": true}'))
    assert [each for each in outcomes(installed, package) if not each["passed"]] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_a_model_that_repeats_the_question_fails_every_case_even_with_a_kind_judge(installed, model, package):
    for case in PACKAGES[package].evals:
        model.script(case.input.strip(), Say(case.input))
        if case.expect.judge:
            model.script(case.expect.judge, Say('{"reason": "It is so.", "holds": true}'))
    assert [each["passed"] for each in outcomes(installed, package)] == [False] * 3


def test_inbox_triage_asks_before_it_sends(installed, model, marker):
    letter = {"action": "send", "to": ["buyer@example.com"], "subject": "Hello", "body": "Hello."}
    model.script(marker, Say(calls=[Call("gmail", letter)]))
    run_id = installed.submit(marker, agentId="inbox-triage")["runId"]
    installed.wait_for_event(run_id, "TOOL_APPROVAL_REQUIRED")
    assert len(installed.run(run_id)["pendingApprovals"]) == 1
    ok(installed.api.post(f"/runs/{run_id}/cancel"))


def call(client, function, status=200, **given):
    reply = ok(client.api.post(f"/tools/{function}/invoke", json={"input": given}), status)
    return reply.get("result", reply)


def test_deadlines_become_dates(installed):
    from_a_wednesday = {
        "tomorrow": "2024-02-01",
        "by Friday": "2024-02-02",
        "Wednesday": "2024-02-07",
        "next Friday": "2024-02-09",
        "Monday next week": "2024-02-05",
        "in a month": "2024-02-29",
        "within 3 working days": "2024-02-05",
        "by the end of the week": "2024-02-02",
        "end of next month": "2024-02-29",
        "end of the quarter": "2024-03-31",
        "Friday at 5pm": "2024-02-02",
        "EOD Fri": "2024-02-02",
        "by end of day": "2024-01-31",
        "tomorrow morning": "2024-02-01",
        "the 15th of March": "2024-03-15",
        "Jan 5": "2025-01-05",
        "March 3, 2026": "2026-03-03",
        "30 February": None,
        "": None,
        "in several days": None,
        "soon": None,
    }
    found = call(installed, "due_dates", meetingDate="2024-01-31", phrases=list(from_a_wednesday))
    assert {each["phrase"]: each["date"] for each in found} == from_a_wednesday


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ('\ufeffitem,price\r\n"a, ""b""\r\nc","$1,200.10"\r\nd,0.2\r\ne,\r\n', {}),
        ("item;price\na;1.200,10 €\nd;0,2\ne;", {"decimalComma": True}),
        ("| item | price |\n|---|--:|\n| a\\|b | 1200.1 |\n| d | .2 |\n| e | |", {}),
        ("## Sheet1\n\n| item | price |\n|---|---|\n| a | 1200.1 |\n| d | .2 |\n| e | |", {}),
        ("item\tprice\na\t1200.1\nd\t0.2\ne\t\nf\t9", {"where": [{"column": "Item", "op": "!=", "value": "F"}]}),
    ],
)
def test_a_table_is_read_as_people_save_it(installed, table, options):
    price = call(installed, "table_stats", table=table, **options)["columns"][1]
    assert price.items() >= {"name": "price", "count": 2, "empty": 1, "sum": 1200.3, "median": 600.15}.items()


@pytest.mark.parametrize(("op", "value", "rows"), [(">=", "2026", 2), ("=", "2026-01", 1), ("<=", "2026-01-31", 2)])
def test_dates_are_filtered_by_year_month_or_day(installed, op, value, rows):
    table, where = "day\n2025-12-01\n2026-01-31 09:00\n2026-02-01", [{"column": "day", "op": op, "value": value}]
    assert call(installed, "table_stats", table=table, where=where)["rows"] == rows


def test_a_quote_that_would_swallow_rows_is_refused(installed):
    assert "row 1 is never closed" in call(installed, "table_stats", 422, table='a,b\n1,"x\n2,y')["error"]


def test_a_row_with_too_many_cells_is_refused(installed):
    assert "Row 2 has 3 cells" in call(installed, "table_stats", 422, table="a,b\n1,2\n1,200,3")["error"]


@pytest.mark.parametrize(
    ("current", "log", "following"),
    [
        ("v1.2.3", ["fix: a\n\nBREAKING CHANGE: b"], "v2.0.0"),
        ("1.2.3", ["| * abc1234 feat: a"], "1.3.0"),
        ("1.2.3", [f"commit {'a' * 40}\nAuthor: A\nDate: today\n\n    feat!: a"], "2.0.0"),
        ("0.2.3", ["feat!: a"], "0.3.0"),
        ("1.2.3", ['Revert "Revert "feat: a""', 'Revert "feat: a"', "feat: a"], "1.3.0"),
        ("1.2.3", ["Merge branch 'x'", "docs: a"], None),
    ],
)
def test_commits_decide_the_next_version(installed, current, log, following):
    assert call(installed, "sort_commits", commits=log, currentVersion=current)["nextVersion"] == following
