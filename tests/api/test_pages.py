import re

import httpx2
import pytest

from chalicelib.api.pages import FOLDER


def test_the_console_needs_no_credential_and_may_run_only_its_own_files(embedded):
    page = httpx2.get(embedded.url)
    policy = page.headers["content-security-policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    for path in re.findall(r'"(/console/[^"]+)"', page.text):
        asset = httpx2.get(embedded.url + path)
        assert asset.status_code == 200, path
        assert httpx2.get(embedded.url + path, headers={"If-None-Match": asset.headers["etag"]}).status_code == 304


@pytest.mark.parametrize("name", ["page.html", "..%2Fapi%2Fpages.py", "%2E%2E/__init__.py", "lib"])
def test_nothing_else_is_served(embedded, name):
    assert httpx2.get(f"{embedded.url}/console/{name}").status_code == 404


def test_no_script_of_ours_sets_markup():
    ours = [path for path in FOLDER.rglob("*.js") if path.parent.name != "vendor"]
    assert (
        ours and [path for path in ours if re.search(r"innerHTML|outerHTML|AdjacentHTML", path.read_text(), re.I)] == []
    )
