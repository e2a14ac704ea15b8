import pytest

from chalicelib.knowledge.sites.urls import Bounds, normalise


@pytest.mark.parametrize(
    ("link", "normal"),
    [
        ("HTTP://Docs.Example:80", "http://docs.example/"),
        ("http://docs.example/a/../b/%2e%2e/c?utm_source=x&p=1#top", "http://docs.example/c?p=1"),
        ("http://docs.example@other.example/", None),
        ("javascript:go()", None),
    ],
)
def test_an_address_has_one_spelling(link, normal):
    assert normalise(link) == normal


@pytest.mark.parametrize(
    ("start", "include", "url", "is_admitted"),
    [
        ("/docs", [], "http://a.example/docs/x", True),
        ("/docs", [], "http://a.example/docs-old/x", False),
        ("/docs/index.html", [], "http://a.example/docs/x", True),
        ("/docs/3.11", [], "http://a.example/docs/3.12/x", False),
        ("/", [], "https://www.a.example/x", True),
        ("/", [], "http://a.example:8080/x", False),
        ("/", [], "http://shop.a.example/x", False),
        ("/docs/", ["/faq/*"], "http://a.example/faq/x", True),
        ("/docs/", ["*.pdf"], "http://a.example/faq/x.pdf", False),
        ("/", ["?page=2$"], "http://a.example/x?page=2", True),
        ("/", ["http://a.example/é/**"], "http://a.example/%C3%A9/x", True),
        ("/", ["http://other.example/*"], "http://other.example/x", False),
    ],
)
def test_what_a_source_admits(start, include, url, is_admitted):
    assert Bounds(f"http://a.example{start}", include, []).admits(url) == is_admitted
