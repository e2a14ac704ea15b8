"""The operator's own sign-in tokens."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from chalicelib.api import jwts
from chalicelib.platform.errors import Unauthorized, Unavailable
from tests.support.identity_provider import IdentityProvider
from tests.support.receiver import Reply
from tests.support.server import ok, unique
from tests.support.users import as_user, holding


@pytest.fixture
def provider(embedded, receiver):
    return IdentityProvider(receiver).trusted_by(embedded, groupClaim="org")


def threads(owner, token, **headers):
    return holding(owner, token, **headers).api.get("/threads")


def test_the_subject_is_the_user_and_the_claim_their_group(embedded, provider):
    answer = holding(embedded, provider.sign("auth0|ada", org=17, aud=["other", "skerry"])).ask("hello")

    run = as_user(embedded, "auth0|ada").run(answer["runId"])
    assert (run["userId"], run["groupId"]) == ("auth0|ada", "17")


def test_a_token_runs_only_the_listed_agents(embedded, provider):
    ok(holding(embedded, provider.sign("ada")).post_run("hello", agentId=embedded.agent()), 403)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"iss": "https://other.example.test"}, "issuer"),
        ({"aud": "other"}, "audience"),
        ({"aud": None}, "audience"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "exp"),
        ({"nbf": 2**40}, "not yet valid"),
        ({"sub": None}, "sub"),
        ({"sub": "a b"}, "sub"),
        ({"org": ["one", "two"]}, "group"),
        ({"key": "a shared secret of more than 32 bytes", "algorithm": "HS256"}, "must be signed with"),
        ({"key": "", "algorithm": "none"}, "must be signed with"),
    ],
)
def test_a_wrong_token_is_refused_with_its_cause(embedded, provider, changes, cause):
    assert cause in ok(threads(embedded, provider.sign("ada", **changes)), 401)["error"]


def test_a_token_signed_with_another_key_is_refused(embedded, provider, receiver):
    token = provider.sign("ada", key=IdentityProvider(receiver).key)

    assert "Signature" in ok(threads(embedded, token), 401)["error"]


def test_many_requests_share_one_fetch_of_the_keys(embedded, provider, receiver):
    ada = holding(embedded, provider.sign("ada"))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: ada.api.get("/threads").status_code, range(16))) == {200}
    assert len(receiver.requests()) == 1


def test_the_keys_follow_a_rotation(embedded, provider):
    ok(threads(embedded, old := provider.sign("ada")))
    provider.rotate()

    ok(threads(embedded, provider.sign("ada")))
    assert "key that is not at" in ok(threads(embedded, old), 401)["error"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(500), "HTTP 500"),
        (Reply(body="<html>"), "Key Set"),
        (Reply(json=[]), "Key Set"),
        (Reply(json={"keys": [1]}), "Key Set"),
    ],
)
def test_keys_that_cannot_be_read_are_the_servers_trouble(embedded, provider, receiver, reply, cause):
    receiver.script(provider.path, reply)

    assert cause in ok(threads(embedded, provider.sign("ada")), 503)["error"]


async def aged_keys(platform, provider, seconds):
    keys = jwts.KeySet(provider.receiver.url + provider.path)
    await keys.find(platform, provider.key_id)
    keys.tried_at, keys.fetched_at = keys.tried_at - seconds, keys.fetched_at - seconds
    return keys


async def test_a_withdrawn_key_is_dropped_when_the_keys_are_old(platform, receiver):
    keys = await aged_keys(platform, provider := IdentityProvider(receiver), jwts.FRESH_SECONDS)
    withdrawn = provider.key_id
    provider.rotate()

    with pytest.raises(Unauthorized):
        await keys.find(platform, withdrawn)


async def test_known_keys_serve_while_the_provider_is_down(platform, receiver):
    keys = await aged_keys(platform, provider := IdentityProvider(receiver), jwts.FRESH_SECONDS)
    receiver.script(provider.path, Reply(503))

    assert (await keys.find(platform, provider.key_id)).key_id == provider.key_id


async def test_known_keys_do_not_serve_for_ever(platform, receiver):
    keys = await aged_keys(platform, provider := IdentityProvider(receiver), jwts.STALE_SECONDS)
    receiver.script(provider.path, Reply(503))

    with pytest.raises(Unavailable):
        await keys.find(platform, provider.key_id)


def test_a_token_that_two_profiles_accept_must_name_one(embedded, provider):
    provider.trusted_by(other := embedded.new_profile())

    assert "X-Profile-Id" in ok(threads(embedded, provider.sign("ada")), 401)["error"]
    ok(threads(embedded, provider.sign("ada"), **{"X-Profile-Id": other.api.headers["X-Profile-Id"]}))


def test_a_token_opens_no_other_profile(embedded, provider):
    ok(threads(embedded, provider.sign("ada"), **{"X-Profile-Id": "default"}), 401)


def test_cors_is_answered_for_the_profiles_origins(embedded, provider):
    provider.trusted_by(embedded, origins=[page := f"https://{unique('app')}.example.test"])

    asked = embedded.api.options("/threads", headers={"Origin": page, "Access-Control-Request-Method": "GET"})
    replies = [asked, *(threads(embedded, token, Origin=page) for token in (provider.sign("ada"), "wrong"))]
    assert [reply.status_code for reply in replies] == [204, 200, 401]
    assert {reply.headers["Access-Control-Allow-Origin"] for reply in replies} == {page}


def test_erasure_revokes_a_token_until_the_user_signs_in_again(embedded, provider):
    before = provider.sign("ada")
    ok(embedded.api.delete("/users/ada"), 204)

    ok(threads(embedded, before), 401)
    ok(threads(embedded, provider.sign("ada")))


def test_a_key_set_needs_a_web_address(embedded):
    settings = {"jwksUrl": "keys.json", "issuer": "us", "audience": "skerry", "agentIds": ["general"]}

    assert "jwt.jwksUrl" in ok(embedded.app.post("/app/profiles", json={"name": "A", "jwt": settings}), 400)["error"]
