"""What a sync fetches, and what it leaves alone."""

import gzip
import time
from contextlib import aclosing

import pytest

from chalicelib.knowledge.formats.document import Unreadable
from chalicelib.knowledge.sites import crawl
from chalicelib.knowledge.sites.fetcher import Fetcher, PageFailed
from chalicelib.knowledge.sites.records import Frontier
from chalicelib.knowledge.sites.urls import Bounds
from tests.support.receiver import Reply
from tests.support.site import HTML, html, redirect, sitemap


async def test_pages_become_documents_with_their_titles_and_addresses(follower, zoo):
    sync = await follower.follow(zoo.url)
    assert (sync.status, sync.counts.added, sync.visited, sync.queued) == ("ready", 4, 4, 0)
    [hit] = (await follower.search("bark")).documents
    assert (hit.file_name, hit.source_url, hit.passages[0].text) == ("Seals", f"{zoo.url}/seal", "Seals bark")


async def test_no_link_or_redirect_leads_out_of_the_source(follower, site, receiver):
    links = ("/blog", "/docs-old/a", "../x", "%2e%2e/y", receiver.url, "away", "up", "logo.png", "mailto:a@b.example")
    site.pages |= {"/docs/": html("Start", *links), "/docs/away": redirect(receiver.url), "/docs/up": redirect("/z")}
    await follower.follow(f"{site.url}/docs/")
    assert site.asked() == ["/robots.txt", "/docs/", "/docs/away", "/docs/up"]
    assert receiver.requests() == []


@pytest.mark.parametrize("path", ["/", "/robots.txt"])
async def test_a_start_that_redirects_to_another_site_fails_and_names_it(follower, zoo, receiver, path):
    zoo.pages[path] = redirect(f"{receiver.url}/new")
    assert f"redirects to {receiver.url}/new" in (await follower.follow(zoo.url)).error
    assert receiver.requests() == []


async def test_a_redirect_within_the_source_gives_one_document_at_its_target(follower, site):
    site.pages |= {
        "/docs": redirect("/docs/"),
        "/docs/": html("Start", "old", "loop"),
        "/docs/old": redirect("new"),
        "/docs/new": html("Moved"),
        "/docs/loop": redirect("loop"),
    }
    await follower.follow(f"{site.url}/docs")
    assert await follower.paths() == ["/docs/", "/docs/new"]


async def test_one_page_under_several_addresses_is_one_document(follower, site):
    site.pages["/"] = site.pages["/index.html"] = html("Start", "index.html", "/#top", "/?utm_source=mail")
    await follower.follow(site.url)
    assert (await follower.paths(), site.asked()) == (["/"], ["/robots.txt", "/", "/index.html"])


async def test_robots_txt_is_obeyed_on_links_and_redirects(follower, zoo):
    zoo.pages["/robots.txt"] = Reply(body="\ufeffUser-agent: Skerry\nDisallow: /se*l\n\nUser-agent: *\nDisallow: /")
    zoo.pages["/otter"] = redirect("/seal/hidden")
    await follower.follow(zoo.url)
    assert zoo.asked() == ["/robots.txt", "/", "/otter"]


async def test_nothing_is_fetched_while_robots_txt_fails(follower, zoo):
    zoo.pages["/robots.txt"] = Reply(500)
    assert (await follower.follow(zoo.url)).status == "failed"
    assert set(zoo.asked()) == {"/robots.txt"}


async def test_the_crawl_delay_parts_every_two_requests(follower, site):
    times = []

    def timed(reply):
        return lambda request: times.append(time.time()) or reply

    site.script("/robots.txt", timed(Reply(body="User-agent: *\nCrawl-delay: 0.1")))
    site.script("/", timed(html("Start", "/a")))
    site.script("/a", timed(html("Other")))
    await follower.follow(site.url)
    assert min(times[1] - times[0], times[2] - times[1]) >= 0.099


async def test_a_site_that_asks_for_a_wait_gets_it_and_holds_no_worker(follower, zoo):
    zoo.pages["/"] = Reply(429, headers={"Retry-After": "900"})
    await follower.add_source(zoo.url)
    for _ in range(5):
        await follower.step()
    assert (zoo.asked(), (await follower.source.sync()).status) == (["/robots.txt", "/"], "syncing")


async def test_a_page_that_fails_once_is_asked_for_again(follower, zoo):
    zoo.script("/otter", Reply(502), html("Otters swim"))
    assert (await follower.follow(zoo.url)).counts.added == 4


@pytest.mark.parametrize(
    ("seal", "paths"),
    [
        (html("Seals", "/pup", head='<meta name="ROBOTS" content="NOINDEX">'), ["/pup"]),
        (html("Seals", "/pup", head='<meta name="skerry" content="index, nofollow">'), ["/seal"]),
        (html("Seals", "/pup", head='<meta name="robots" content="none">'), []),
        (html("Seals", '/pup" rel="ugc nofollow'), ["/seal"]),
        (Reply(body=html("Seals", "/pup"), headers=HTML | {"X-Robots-Tag": "noindex, nofollow"}), []),
        (Reply(body=html("Seals", "/pup"), headers=HTML | {"X-Robots-Tag": "otherbot: none"}), ["/pup", "/seal"]),
    ],
)
async def test_noindex_and_nofollow_are_obeyed(follower, zoo, seal, paths):
    zoo.pages["/seal"] = seal
    await follower.follow(zoo.url)
    assert await follower.paths() == ["/", "/otter", *paths]


async def test_a_start_that_is_not_included_is_read_only_for_its_links(follower, zoo):
    await follower.follow(zoo.url, include=["/seal", "/pup"], exclude=["*p$"])
    assert (await follower.paths(), zoo.asked()) == (["/seal"], ["/robots.txt", "/", "/seal"])


async def test_max_pages_ends_the_crawl_with_a_warning(follower, zoo):
    sync = await follower.follow(zoo.url, max_pages=2)
    assert (await follower.paths(), len(zoo.asked())) == (["/", "/otter"], 3)
    assert "maxPages" in sync.warning


async def test_endless_copies_of_a_page_end_too(follower, site, monkeypatch):
    monkeypatch.setattr(crawl, "SPARE_ADDRESSES", 0)
    site.script("/", lambda request: html("Calendar", f"/?day={int(request.query.get('day', 0)) + 1}"))
    sync = await follower.follow(site.url, max_pages=2)
    assert (sync.status, sync.visited) == ("ready", 8)
    assert "more than the 8 addresses" in sync.warning


async def test_a_host_that_the_operator_did_not_name_must_be_public(platform, site):
    async with aclosing(Fetcher(platform, Bounds(f"http://localhost:{site.port}/", [], []))) as fetcher:
        with pytest.raises(PageFailed, match="private address"):
            await fetcher.get(Frontier(sync_id="sync", urls=[], starts=[]), f"{site.url}/")
    assert site.asked() == []


async def test_a_sitemap_index_is_followed_through_gzip_and_no_further(follower, zoo, receiver):
    maps = (f"{zoo.url}/maps/a.xml.gz", f"{receiver.url}/b.xml")
    zoo.pages["/maps/all.xml"] = Reply(body=sitemap(*maps, kind="sitemapindex"))
    zoo.pages["/maps/a.xml.gz"] = Reply(body=gzip.compress(sitemap(f"{zoo.url}/seal", receiver.url).encode()))
    sync = await follower.follow(f"{zoo.url}/maps/all.xml")
    assert (await follower.paths(), receiver.requests()) == (["/seal"], [])
    assert [failure.url for failure in sync.failures] == [maps[1]]


async def test_a_linked_file_is_a_document_and_one_that_cannot_be_read_is_a_failure(follower, site):
    site.pages |= {
        "/": html("Start", "notes.txt", "bad.pdf", "missing", "data"),
        "/notes.txt": Reply(body="walrus", headers={"Content-Type": "text/plain"}),
        "/bad.pdf": Reply(body="%PDF-broken", headers={"Content-Type": "application/pdf"}),
        "/data": Reply(json={}),
    }
    sync = await follower.follow(site.url)
    assert await follower.found("walrus") == ["notes.txt"]
    assert (sync.counts.added, [one.url for one in sync.failures]) == (
        2,
        [f"{site.url}/missing", f"{site.url}/bad.pdf"],
    )


async def test_a_page_that_stops_the_reader_fails_alone(follower, zoo, monkeypatch):
    read = crawl.run_child

    async def fragile(module, sent, profile_id):
        if b"/otter" in sent:
            raise Unreadable("It took too long.")
        return await read(module, sent, profile_id)

    monkeypatch.setattr(crawl, "run_child", fragile)
    sync = await follower.follow(zoo.url)
    assert (await follower.paths(), sync.failures[0].error) == (["/", "/pup", "/seal"], "It took too long.")
