"""One spelling for each address, and which addresses belong to a source."""

import fnmatch
import re
from pathlib import PurePosixPath
from urllib.parse import unquote

MAX_URL = 1900
"""With a source's id, it fits a document's `externalId`."""
TRACKING = ("utm_", "gclid=", "fbclid=")


def normalise(link: str, base: str = "") -> str | None:
    """Returns the absolute address with no fragment or tracking, or None if it is not one that can be fetched."""
    from yarl import URL

    try:
        url = URL(base).join(URL(link.strip()))
        if url.scheme not in ("http", "https") or not url.host or url.user is not None or url.password is not None:
            return None
        query = "&".join(part for part in url.raw_query_string.split("&") if not part.startswith(TRACKING))
        text = f"{url.origin()}{url.raw_path}{'?' if query else ''}{query}"
    except ValueError:
        return None
    return text if len(text) <= MAX_URL and not re.search(r"\s", text) else None


def origin_of(url: str) -> str:
    """The address must be normalised."""
    return url[: url.index("/", len("https://"))]


class Bounds:
    """The addresses that a source may fetch."""

    def __init__(self, url: str, include: list[str], exclude: list[str]) -> None:
        from yarl import URL

        start = URL(url)
        self.host = host = str(start.raw_host)
        self._origins = {origin_of(url)}
        if start.is_default_port():  # sites redirect to https, and to or from www
            twin = host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"
            self._origins |= {f"{scheme}://{name}" for scheme in (start.scheme, "https") for name in (host, twin)}
        path = start.raw_path
        is_file = re.fullmatch(r"\.[A-Za-z]\w*", PurePosixPath(path).suffix) and not path.endswith("/")
        self._folder = f"{path.rpartition('/')[0] if is_file else path.removesuffix('/')}/"
        self._include, self._exclude = list(map(_Pattern, include)), list(map(_Pattern, exclude))

    def is_on_site(self, url: str) -> bool:
        return origin_of(url) in self._origins

    def is_in_folder(self, url: str) -> bool:
        path = url.removeprefix(origin_of(url)).partition("?")[0]
        return self.is_on_site(url) and f"{path}/".startswith(self._folder)

    def admits(self, url: str, *, any_folder: bool = False) -> bool:
        if not self.is_on_site(url) or any(pattern.matches(url) for pattern in self._exclude):
            return False
        inside = any_folder or self.is_in_folder(url)
        if not self._include:
            return inside
        return any(pattern.matches(url) and (inside or pattern.is_rooted) for pattern in self._include)


class _Pattern:
    """As in robots.txt, `*` stands for anything, and only a last `$` ties the pattern to the address's end."""

    def __init__(self, text: str) -> None:
        self._is_whole_url = text.startswith(("http://", "https://"))
        self.is_rooted = self._is_whole_url or text.startswith("/")
        glob = re.sub(r"[?\[]", r"[\g<0>]", unquote(text.removesuffix("$")))
        glob = f"{'' if self.is_rooted else '*'}{glob}{'' if text.endswith('$') else '*'}"
        # fnmatch's expressions take linear time however many stars there are.
        self._regex = re.compile(fnmatch.translate(glob))

    def matches(self, url: str) -> bool:
        return bool(self._regex.match(unquote(url if self._is_whole_url else url.removeprefix(origin_of(url)))))
