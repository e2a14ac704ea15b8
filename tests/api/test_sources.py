import threading

import pytest

from tests.support.knowledge import documents, found, new_base
from tests.support.receiver import Reply
from tests.support.server import eventually, ok
from tests.support.site import HTML, follow, html, synced


def test_a_site_is_followed_synced_again_and_dropped(skerry, site):
    site.pages |= {"/": html("Welcome", "/otter"), "/otter": html("Otters swim")}
    base = new_base(skerry)
    path = follow(skerry, base, site.url)
    assert synced(skerry, path)["counts"]["added"] == 2
    assert found(skerry, base, "swim") == ["Otters"]

    del site.pages["/otter"]
    assert ok(skerry.api.post(f"{path}/sync"), 202)["source"]["status"] == "syncing"
    assert synced(skerry, path)["counts"] == {"added": 0, "changed": 0, "unchanged": 1, "removed": 1, "failed": 0}

    ok(skerry.api.delete(path), 204)
    assert ok(skerry.api.get(f"/knowledge/bases/{base}/sources"))["sources"] == []
    eventually(lambda: not documents(skerry, base))


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"url": "docs"}, "url"),
        ({"url": "ftp://127.0.0.1/"}, "url"),
        ({"url": "http://me:secret@127.0.0.1/"}, "url"),
        ({"maxPages": 0}, "maxPages"),
        ({"include": [""]}, "include.0"),
        ({"schedule": {"type": "daily"}}, "schedule.time"),
    ],
)
def test_a_bad_field_is_named(embedded, site, fields, path):
    reply = embedded.api.post(f"/knowledge/bases/{new_base(embedded)}/sources", json={"url": site.url, **fields})
    assert ok(reply, 400)["details"][0]["path"] == path


def test_the_same_source_is_not_added_twice(embedded, site):
    follow(embedded, base := new_base(embedded), site.url)
    reply = embedded.api.post(f"/knowledge/bases/{base}/sources", json={"url": f"{site.url}/#top"})
    assert ok(reply, 409)["code"] == "source_exists"


def test_progress_does_not_make_an_edit_stale(embedded, site):
    etag = embedded.api.get(path := follow(embedded, new_base(embedded), site.url)).headers["etag"]
    synced(embedded, path)
    assert ok(embedded.api.patch(path, json={"maxPages": 5}, headers={"If-Match": etag}))["source"]["maxPages"] == 5


def test_a_schedule_follows_the_profiles_time_zone(embedded, site):
    path = follow(embedded, new_base(embedded), site.url, schedule={"type": "daily", "time": "09:00"})
    profile = embedded.api.headers["X-Profile-Id"]
    ok(embedded.app.patch(f"/app/profiles/{profile}", json={"preferences": {"timezone": "Asia/Tokyo"}}))
    assert ok(embedded.api.get(path))["source"]["nextRunAt"].endswith("T00:00:00.000Z")


def test_a_sync_goes_on_after_kill_9(own_server, site):
    server, hold = own_server(), threading.Event()
    site.pages["/"] = html("Welcome", "/otter")
    site.script("/otter", Reply(hold=hold), Reply(body=html("Otters swim"), headers=HTML))
    path = follow(server, new_base(server), site.url)
    site.wait_for("/otter")
    server.kill()
    hold.set()
    assert synced(server.start(), path)["counts"]["added"] == 2
    assert site.asked() == ["/robots.txt", "/", "/otter", "/otter"]
