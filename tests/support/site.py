"""A web site on loopback whose pages a test sets."""

import zlib

from tests.support.receiver import Receiver, Reply
from tests.support.server import eventually, ok

HTML = {"Content-Type": "text/html; charset=utf-8"}


def html(text, *links, head=""):
    """A page whose title is its text's first word. Its links are in its navigation."""
    menu = "".join(f'<a href="{link}">menu</a>' for link in links)
    return (
        f"<html><head><title>{text.split()[0]}</title>{head}</head><body><nav>{menu}</nav><p>{text}</p></body></html>"
    )


def sitemap(*urls, kind="urlset"):
    entry = "url" if kind == "urlset" else "sitemap"
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return f'<?xml version="1.0"?><{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{kind}>'


def redirect(target, status=301):
    return Reply(status, headers={"Location": target})


class Site(Receiver):
    """`pages` has HTML or a `Reply` for each path. Any other path gets `otherwise`."""

    def __init__(self):
        super().__init__()
        self.pages, self.otherwise, self.statuses = {}, Reply(404), []

    def take(self, request):
        scripted = super().take(request)
        reply = scripted if request.path in self._scripts else self.pages.get(request.target, self.otherwise)
        if isinstance(reply, str):
            etag = f'"{zlib.crc32(reply.encode())}"'
            is_known = request.headers.get("if-none-match") == etag
            reply = Reply(304) if is_known else Reply(body=reply, headers=HTML | {"ETag": etag})
        self.statuses.append(reply.status)
        return reply

    def asked(self):
        return [request.target for request in self.requests()]


def follow(client, base, url, **fields):
    """The path of a new source."""
    source = ok(client.api.post(f"/knowledge/bases/{base}/sources", json={"url": url, **fields}), 201)["source"]
    return f"/knowledge/bases/{base}/sources/{source['id']}"


def synced(client, path):
    return eventually(lambda: (source := ok(client.api.get(path))["source"])["status"] != "syncing" and source)
