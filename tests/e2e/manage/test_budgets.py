import re

from playwright.sync_api import expect

from tests.support.budgets import set_budget
from tests.support.console import confirm, expect_problem, field, fill, go, portrait, press, row, submit
from tests.support.server import ok
from tests.support.users import as_user


def test_a_budget_is_set_used_up_raised_and_deleted(page, embedded):
    ada, name = as_user(embedded, "<b>ada</b>"), "Each user (a day)"
    set_budget(embedded, maxTokens=3 * ada.ask("hi")["usage"]["totalTokens"])
    set_budget(embedded, "group", subject="acme", maxCost=25)
    go(page, "budgets")
    press(page, "New budget")
    fill(dialog := page.get_by_role("dialog"), {"For": "User", "Period": "Day", "Most tokens": "lots"})
    press(dialog, "Save")
    expect_problem(field(dialog, "Most tokens"), re.compile("integer|number"))
    portrait(page, "budget-new")
    submit(page, {"Most tokens": "10"})
    expect(row(page, "Each user")).to_contain_text(re.compile("Used up.*Most by <b>ada</b>"))
    assert ada.post_run("hi").status_code == 429
    portrait(page, "budgets")

    press(page, f"Who has used most: {name}")
    expect(dialog.get_by_role("row")).to_have_count(2)
    as_user(embedded, "bob").ask("hi")
    expect(dialog.get_by_role("row")).to_have_count(3)
    press(dialog, "Done")
    expect(row(page, "The whole profile")).to_contain_text("66%")

    go(page, "alerts")
    page.get_by_role("article", name="Budget exhausted").get_by_role("link", name="Open budgets").first.click()
    press(page, f"Edit {name}")
    submit(page, {"Most tokens": "1000000"})
    expect(row(page, "Each user")).to_contain_text("1,000,000 tokens a day")
    assert ada.ask("hi")["status"] == "completed"

    confirm(page, f"Delete {name}")
    expect(row(page, "Each user")).to_have_count(0)


def test_a_budget_that_is_moved_to_the_whole_profile_loses_its_subject(page, embedded):
    budget = set_budget(embedded, "user", subject="ada", maxTokens=5)
    go(page, "budgets")
    press(page, "Edit User ada (a month)")

    submit(page, {"For": "The whole profile"})

    assert "subject" not in ok(embedded.api.get(f"/budgets/{budget}"))["budget"]


def test_usage_is_grouped_by_user_and_by_group(page, embedded):
    ada, bob = (as_user(embedded, each, "acme").ask("hi")["usage"]["totalTokens"] for each in ("ada", "bob"))
    go(page, "usage")

    fill(page, {"Group by": "User"})
    expect(row(page, "ada").locator("[data-heading=Total]")).to_have_text(f"{ada:,}")
    fill(page, {"Group by": "Group"})
    expect(row(page, "acme").locator("[data-heading=Total]")).to_have_text(f"{ada + bob:,}")
