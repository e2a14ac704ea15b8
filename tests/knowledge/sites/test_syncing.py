"""Later syncs, and what may happen in the middle of one."""

import asyncio
import itertools
import threading
import time
from datetime import timedelta

import pytest

from chalicelib.automation.profile_erasure import erase_profile
from chalicelib.knowledge.documents import delete_base, delete_document
from chalicelib.knowledge.sites.records import SYNC_JOB, Counts
from chalicelib.knowledge.sites.sources import delete_source, request_sync
from chalicelib.platform.jobs import Job
from chalicelib.platform.table import walk
from chalicelib.resources.alerts import ALERTS
from chalicelib.resources.base import now
from chalicelib.resources.profiles import PROFILES, StoredProfile
from chalicelib.resources.scope import Scope
from chalicelib.runs.runtime import Delivery
from chalicelib.wiring.restoring import skip_repeats
from chalicelib.workers.queue import deliver
from tests.support.receiver import Reply
from tests.support.site import HTML, html, redirect, sitemap

ALL = ["/", "/otter", "/pup", "/seal"]


async def test_a_second_sync_downloads_and_embeds_nothing(follower, zoo):
    await follower.follow(zoo.url)
    follower.model.embedded.clear()
    assert (await follower.sync()).counts == Counts(unchanged=4)
    assert (zoo.statuses[-4:], follower.model.embedded) == ([304] * 4, [])


async def test_a_change_to_navigation_alone_is_no_change(follower, zoo):
    await follower.follow(zoo.url)
    zoo.pages["/otter"] = html("Otters swim", "/seal")
    assert (await follower.sync()).counts == Counts(unchanged=4)


async def test_pages_are_added_changed_and_removed(follower, zoo):
    await follower.follow(zoo.url)
    zoo.pages |= {"/otter": html("Otters dive", "/kit"), "/kit": html("Kits play"), "/pup": Reply(410)}
    assert (await follower.sync()).counts == Counts(added=1, changed=1, unchanged=2, removed=1)
    assert [await follower.found(word) for word in ("dive", "swim", "sleep")] == [["Otters"], [], []]


@pytest.mark.parametrize(
    "change",
    [
        {"/pup": Reply(404)},
        {"/pup": Reply(404), "/seal": html("Seals bark")},
        {"/pup": redirect("/otter")},
        {"/pup": html("Pups sleep", head='<meta name="robots" content="noindex">')},
        {"/robots.txt": Reply(body="User-agent: *\nDisallow: /pup")},
    ],
)
async def test_a_page_that_is_gone_is_removed(follower, zoo, change):
    await follower.follow(zoo.url)
    zoo.pages |= change
    await follower.sync()
    assert await follower.paths() == ["/", "/otter", "/seal"]


@pytest.mark.parametrize("seal", [Reply(500), Reply(403), Reply(drop=True), html("Seals bark")])
async def test_a_page_that_fails_or_loses_its_links_costs_no_page(follower, zoo, seal):
    await follower.follow(zoo.url)
    zoo.pages["/seal"] = seal
    assert (await follower.sync()).status == "ready"
    assert await follower.paths() == ALL


@pytest.mark.parametrize(
    ("pages", "otherwise"),
    [
        ({}, Reply(503)),
        ({}, Reply(404)),
        ({}, Reply(drop=True)),
        ({}, html("Back soon")),
        ({}, html("Back soon", head='<meta name="robots" content="noindex">')),
        ({"/robots.txt": Reply(404), "/closed": html("Back soon")}, redirect("/closed", 302)),
    ],
)
async def test_nothing_is_removed_while_the_site_is_down(follower, zoo, pages, otherwise):
    await follower.follow(zoo.url)
    before, zoo.pages, zoo.otherwise = zoo.pages, pages, otherwise
    assert (await follower.sync()).status == "failed"
    assert set(await follower.paths()) >= set(ALL)
    zoo.pages, zoo.otherwise = before, Reply(404)
    await follower.sync()
    assert (await follower.paths(), await follower.found("soon")) == (ALL, [])


async def test_a_site_that_goes_down_in_mid_sync_is_spared_the_rest(follower, site):
    site.script("/", html("Start", *map(str, range(50))), Reply(500))
    site.pages["/robots.txt"], site.otherwise = Reply(404), Reply(500)
    assert "stopped answering" in (await follower.follow(site.url)).error
    assert len(set(site.asked())) == 7


async def test_a_page_that_leaves_the_sitemap_is_removed_unless_a_sitemap_failed(follower, zoo):
    zoo.pages |= {
        "/all.xml": Reply(body=sitemap(f"{zoo.url}/a.xml", f"{zoo.url}/b.xml", kind="sitemapindex")),
        "/a.xml": Reply(body=sitemap(f"{zoo.url}/otter")),
        "/b.xml": Reply(body=sitemap(f"{zoo.url}/pup")),
    }
    await follower.follow(f"{zoo.url}/all.xml")
    zoo.pages["/b.xml"] = Reply(body=html("Oops"), headers=HTML)
    assert (await follower.sync()).counts == Counts(unchanged=2, failed=1)
    zoo.pages["/b.xml"] = Reply(body=sitemap())
    assert (await follower.sync()).counts == Counts(unchanged=1, removed=1)


async def test_a_page_whose_document_was_deleted_comes_back(follower, zoo):
    await follower.follow(zoo.url)
    await delete_document(follower.store, (await follower.documents())[1].id, None)
    assert (await follower.sync()).counts == Counts(added=1, unchanged=3)


async def test_a_crash_at_any_write_loses_and_doubles_nothing(follower, site):
    site.pages |= {"/": html("Start", "/otter"), "/otter": html("Otters swim")}
    for writes in itertools.count():
        await follower.new_base()
        await follower.add_source(site.url)
        follower.stores.writes_left = writes
        try:
            await follower.finish()
        except follower.Crash:
            await asyncio.sleep(0)
            await follower.recover()
        else:
            break
        assert (await follower.source.sync()).counts == Counts(added=2)
        assert (await follower.paths(), await follower.found("swim")) == (["/", "/otter"], ["Otters"])
    assert writes > 20


async def held_at_the_seal(follower, zoo):
    """Starts a sync, and returns the function that lets the site answer and waits for that step."""
    hold = threading.Event()
    zoo.script("/seal", Reply(body=zoo.pages["/seal"], headers=HTML, hold=hold))
    await follower.add_source(zoo.url)

    async def work():
        while "/seal" not in zoo.asked():
            await follower.step()

    working = asyncio.create_task(work())
    await asyncio.to_thread(zoo.wait_for, "/seal")

    async def go_on():
        hold.set()
        await working
        await follower.finish()

    return go_on


async def test_a_second_request_or_delivery_joins_the_sync_under_way(follower, zoo):
    go_on = await held_at_the_seal(follower, zoo)
    await request_sync(follower.source)
    await deliver(follower.runtime, Delivery(Job(kind=SYNC_JOB, subject=follower.source.subject, due_at=0)))
    await go_on()
    assert sorted(zoo.asked()) == sorted([*ALL, "/robots.txt"])


async def test_an_edit_in_mid_sync_takes_effect(follower, zoo):
    go_on = await held_at_the_seal(follower, zoo)
    await follower.change(exclude=["/seal"])
    await go_on()
    assert await follower.paths() == ["/", "/otter"]


async def test_an_edit_removes_the_pages_that_it_leaves_out(follower, zoo):
    await follower.follow(zoo.url)
    await follower.change(maxPages=2)
    assert (await follower.finish()).counts == Counts(unchanged=2, removed=2)


async def test_deleting_the_source_in_mid_sync_leaves_only_other_documents(follower, zoo):
    await follower.upload({"own.txt": "walrus"})
    go_on = await held_at_the_seal(follower, zoo)
    await delete_source(follower.source, None)
    await go_on()
    assert [document.file_name for document in await follower.documents()] == ["own.txt"]
    assert follower.store.partition("sites") not in await follower.leftovers()


async def test_deleting_the_base_in_mid_sync_leaves_nothing(follower, zoo):
    go_on = await held_at_the_seal(follower, zoo)
    await delete_base(follower.store, None)
    await go_on()
    assert (await follower.leftovers(), follower.stores.blobs) == (set(), {})


async def test_erasing_the_profile_in_mid_sync_leaves_nothing(follower, zoo):
    await PROFILES.create(follower.scope, StoredProfile(id="other", name="Other"))
    follower.scope = Scope(follower.platform, "other")
    await follower.new_base()
    go_on = await held_at_the_seal(follower, zoo)
    await erase_profile(follower.runtime, "other")
    await go_on()
    assert (await follower.scope.table.partitions("other#"), follower.stores.blobs) == (set(), {})


async def test_a_sync_that_was_under_way_in_a_backup_goes_on_after_the_restore(follower, zoo):
    await follower.add_source(zoo.url)
    await follower.step()
    assert await skip_repeats(follower.runtime, now()) == []
    await follower.recover()
    assert await follower.paths() == ALL


async def come_due(follower):
    """Runs the job that the schedule left, as if its time had come."""
    records, source = follower.source.records, await follower.source.records.get(follower.scope, follower.source.id)
    jobs = [
        row async for row in walk(follower.scope.table, Job(kind="", subject=follower.source.subject, due_at=0).key[0])
    ]
    [job] = [
        job for row in jobs if (job := Job.model_validate_json(row.value)).due_at == source.next_run_at.timestamp()
    ]
    past = {"next_run_at": source.next_run_at - timedelta(hours=1)}
    await records.update(follower.scope, source.id, lambda old: old.model_copy(update=past))
    follower.platform.queue.bodies.append(job.model_dump_json())
    await follower.finish()


async def test_a_schedule_syncs_again_and_again(follower, zoo):
    await follower.follow(zoo.url, schedule={"type": "interval", "minutes": 60})
    await come_due(follower)
    await come_due(follower)
    assert zoo.asked().count("/") == 3
    assert (await follower.source.records.all(follower.scope))[0].next_run_at.timestamp() > time.time()


async def test_the_job_of_a_schedule_that_was_removed_starts_nothing(follower, zoo):
    await follower.follow(zoo.url, schedule={"type": "interval", "minutes": 60})
    await follower.change(schedule=None)
    await follower.recover()
    assert zoo.asked().count("/") == 1


async def test_a_scheduled_sync_that_fails_raises_an_alert(follower, zoo):
    await follower.follow(zoo.url, schedule={"type": "interval", "minutes": 60})
    zoo.pages["/"] = Reply(500)
    await come_due(follower)
    [alert] = await ALERTS.all(follower.scope)
    assert alert.message.endswith("It answered 500.")


async def test_a_maintenance_notice_replaces_no_page(follower, zoo):
    await follower.follow(zoo.url)
    zoo.pages, zoo.otherwise = {"/robots.txt": Reply(404)}, html("Back soon")
    assert (await follower.sync()).status == "failed"
    assert (await follower.found("soon"), await follower.found("welcome")) == ([], ["Welcome"])


async def test_a_maintenance_notice_that_begins_in_mid_sync_removes_no_page(follower, zoo):
    await follower.follow(zoo.url)
    zoo.pages |= dict.fromkeys(["/otter", "/seal", "/pup"], html("Back soon"))
    assert (await follower.sync()).counts.failed == 2
    assert await follower.paths() == ALL


@pytest.mark.parametrize("max_pages", [1, 10])
async def test_a_changed_start_is_taken_once_the_site_proves_to_be_up(follower, zoo, max_pages):
    await follower.follow(zoo.url, max_pages=max_pages)
    zoo.pages["/"] = html("Greetings all", "/otter", "/seal")
    assert (await follower.sync()).counts == Counts(changed=1, unchanged=min(max_pages - 1, 3))
    assert await follower.found("greetings") == ["Greetings"]
