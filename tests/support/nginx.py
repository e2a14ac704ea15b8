"""A real nginx on loopback, with the configuration that the manual gives."""

import re
import socket
import subprocess
from contextlib import contextmanager

from tests.support.environment import clean_environment, free_port
from tests.support.server import ROOT, eventually

ADDRESS = "127.0.0.9"
"""Where it connects from, so that the servers can trust it and not the tests."""


@contextmanager
def nginx(folder, first, second):
    """Yields the URL of the two servers behind it, which has a sub-path."""
    port, site = free_port(), re.search(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/production.md").read_text())[1]
    site = re.sub(r" *ssl_certificate.*\n", "", site).replace("443 ssl", f"127.0.0.1:{port}")
    site = re.sub(r":384[78]", lambda found: f":{(first if found[0] == ':3847' else second).port}", site)
    temporary = [f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    http = " ".join(["access_log off;", f"proxy_bind {ADDRESS};", *temporary, site])
    (folder / "nginx.conf").write_text(f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {http} }}")
    command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]
    with subprocess.Popen(command, env=clean_environment(folder)) as process:

        def is_listening():
            assert process.poll() is None, (folder / "nginx.log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(is_listening)
            yield f"http://localhost:{port}/ai"
        finally:
            process.terminate()
