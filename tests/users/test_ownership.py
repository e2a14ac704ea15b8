"""What a request that names a user can see and choose."""

import pytest

from tests.support.server import ok
from tests.support.users import as_user


@pytest.fixture
def ada(embedded):
    return as_user(embedded, "ada", "acme")


@pytest.fixture
def bob(embedded):
    return as_user(embedded, "bob")


def test_a_run_and_its_thread_show_their_user(embedded, ada):
    answer = ada.ask("hello", metadata={"order": "17"})

    run, thread = embedded.run(answer["runId"]), ok(embedded.api.get(f"/threads/{answer['threadId']}"))["thread"]
    assert (run["userId"], run["groupId"], run["metadata"]) == ("ada", "acme", {"order": "17"})
    assert (thread["userId"], thread["groupId"]) == ("ada", "acme")


def test_another_users_thread_cannot_be_continued(ada, bob):
    ok(bob.post_run("and then?", threadId=ada.ask("hello")["threadId"]), 404)


def test_each_user_has_idempotency_keys_of_their_own(ada, bob):
    first, others, again = (user.submit("hello", input={"messageId": "m1"})["runId"] for user in (ada, bob, ada))

    assert first == again != others


@pytest.mark.parametrize("headers", [{"X-User-Id": ""}, {"X-User-Id": "a b"}, {"X-Group-Id": "acme"}])
def test_a_header_that_names_no_user_is_refused(embedded, headers):
    assert next(iter(headers)) in ok(embedded.api.get("/threads", headers=headers), 400)["error"]


@pytest.mark.parametrize("choice", ["model", "callbackUrl"])
def test_a_user_chooses_no_model_or_callback(ada, receiver, choice):
    ok(ada.post_run("hello", **{choice: {"model": "openai/gpt-5", "callbackUrl": receiver.url}[choice]}), 403)
