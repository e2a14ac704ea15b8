import gzip

import pytest

from chalicelib.knowledge.sites import reader
from chalicelib.knowledge.sites.reader import directives_in, read_page, read_sitemap
from tests.support.site import sitemap

URL = "http://docs.example/guide/start.html"
CONTENT = """<h1>Fees<a class="headerlink" href="#fees">¶</a></h1><p>See <a href="more.html">more</a>.</p>
<pre>pay(40)</pre><table><tr><th>Plan</th><th>Fee</th></tr><tr><td>Pro</td><td>40</td></tr></table>"""


@pytest.mark.parametrize(
    "body",
    [
        f"<div>Sign in</div><main><nav>Home</nav>{CONTENT}</main><div>Imprint</div>",
        f'<div class="related">Home</div><div role="main">{CONTENT}</div>',
        f"<div>Sign in</div><article>{CONTENT}</article>",
        f'<header>Shop</header><div class="navheader">Prev</div>{CONTENT}<aside>Ads</aside><footer>Imprint</footer>',
    ],
)
def test_the_main_text_keeps_its_heading_code_and_table_and_loses_the_navigation(body):
    text = read_page(f"<title>Fees</title>{body}".encode(), URL).text
    assert text == "# Fees\n\nSee more.\n\n```\npay(40)\n```\n\n| Plan | Fee |\n| --- | --- |\n| Pro | 40 |"


def test_a_heading_in_the_header_and_a_question_on_a_button_are_kept():
    body = b'<header><h1>FAQ</h1>Sign in</header><button aria-expanded="false">Why?</button><p hidden>So.</p>'
    assert read_page(body, URL).text.split() == ["#", "FAQ", "Why?", "So."]


@pytest.mark.parametrize(("head", "charset"), [("", "windows-1251"), ('<meta charset="windows-1251">', None)])
def test_a_declared_charset_is_used(head, charset):
    assert read_page(f"{head}<p>Привет</p>".encode("cp1251"), URL, charset).text == "Привет"


def test_links_are_read_from_the_base_in_one_spelling():
    body = '<base href="/v2/"><a href=" é a#x">.</a><a href="%C3%A9%20a">.</a><a href="http://[">.</a>'
    assert read_page(body.encode(), URL, "utf-8").links == ("http://docs.example/v2/%C3%A9%20a",)


def test_a_page_that_only_redirects_has_a_link_and_no_text():
    page = read_page(b'<meta http-equiv="Refresh" content="0; URL=new.html"><p>Redirecting</p>', URL)
    assert (page.text, page.links) == ("", ("http://docs.example/guide/new.html",))


@pytest.mark.parametrize(
    ("value", "is_indexed"),
    [("max-image-preview:none", True), ("max-snippet: 5, noindex", False), ("none, noarchive", False)],
)
def test_a_directive_with_a_value_is_told_from_a_crawlers_name(value, is_indexed):
    assert ("noindex" not in directives_in([value])) == is_indexed


def test_a_sitemap_may_have_a_byte_order_mark_and_padded_addresses():
    body = sitemap(f"\n  {URL}?a=1&amp;b=2\n").encode("utf-8-sig")
    assert read_sitemap(body, URL).links == (f"{URL}?a=1&b=2",)


def test_a_sitemap_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reader, "SITEMAP_BYTES", 2**20)
    assert "more than 1 MB" in read_sitemap(gzip.compress(b" " * 2**21), URL).error
