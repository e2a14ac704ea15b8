"""The relay: OpenSSH's remote forwarding, from a port on the operator's own server to this one's."""

import asyncio
import logging
import re
import socket
import subprocess
import sys
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic import AnyHttpUrl

from chalicelib.platform.errors import Invalid, Unavailable
from chalicelib.platform.links import Link, Relay
from chalicelib.platform.terminal import printable

from .banner import about_relay
from .child_processes import launch
from .http_server import listen

# Printing would raise once the terminal is closed, and so end the relay. A log goes on.
log = logging.getLogger(__name__)
log.setLevel(logging.INFO)

DESTINATION = re.compile(
    r"ssh://(\w[\w.-]*@)?(\w[\w.-]*|\[[\da-fA-F:.]+\])(:\d+)?|(\w[\w.@-]*@)?(\w[\w.-]*|([\da-fA-F]*:){2,7}[\da-fA-F]+)",
    re.ASCII,
)
LONGEST_PAUSE_SECONDS = 30
SENDER = "192.0.0.8"
"""The address that the relay's requests count as coming from. RFC 7600 keeps it for a sender that has none."""

OPTIONS = (
    # On the command line these come before whatever the operator's configuration says.
    *("BatchMode=yes", "StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no"),
    *("ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=3"),
    *("ExitOnForwardFailure=yes", "ClearAllForwardings=no", "ForwardAgent=no", "ForwardX11=no", "RemoteCommand=none"),
    # A shared connection, or one in the background, would outlive the server.
    *("ControlPath=none", "ForkAfterAuthentication=no"),
    # Only at this level does ssh say that the forwarding was granted.
    "LogLevel=DEBUG1",
)
CHATTER = re.compile(r"debug\d: |Authenticated |Transferred: |Bytes per second: |@|$")
ADVICE = {
    "host key is known": "Connect once with ssh yourself, to check and keep the server's key.",
    "has changed": "Another machine may be posing as the server. Find out why before you trust the new key.",
    "Permission denied (": "Check the user, and that its authorized_keys holds your key. The relay cannot ask for a "
    "password or a passphrase, so add a key that has one to ssh-agent.",
    "remote port forwarding failed": "Another program or an earlier connection holds that port on the server, or "
    "sshd does not allow forwarding it.",
}


class Tunnel:
    def __init__(self, destination: str, remote_port: int, config: Path | None, environ: Mapping[str, str]) -> None:
        if sys.platform == "win32":
            raise Invalid("--relay needs Linux or macOS. On Windows, run the server in WSL.")
        if not DESTINATION.fullmatch(destination):
            raise Invalid(
                f"--relay takes user@host, ssh://user@host:port or a Host of your ssh config, not {destination!r}."
            )
        self.relay = Relay(destination, remote_port)
        self._ssh = ["ssh", *(["-F", str(config)] if config else []), *(f"-o{option}" for option in OPTIONS)]
        self._env = {name: value for name, value in environ.items() if not name.startswith("SKERRY_")}
        # The ssh that a ProxyJump starts has no BatchMode. It has no terminal either, and this denies it a window.
        self._env["SSH_ASKPASS_REQUIRE"] = "never"
        self._host = self._host_name()

    def default_url(self) -> AnyHttpUrl:
        try:
            return AnyHttpUrl(f"https://[{self._host}]" if ":" in self._host else f"https://{self._host}")
        except ValueError:
            raise Invalid(f"The relay's host {self._host!r} makes no web address. Set SKERRY_PUBLIC_URL.") from None

    def _host_name(self) -> str:
        """What the destination stands for in ssh's configuration. Asking connects nowhere, and finds its mistakes."""
        command = [*self._ssh, "-G", "--", self.relay.destination]
        try:
            result = subprocess.run(command, env=self._env, input="", capture_output=True, text=True, errors="replace")
        except FileNotFoundError:
            raise Invalid("--relay needs OpenSSH's ssh, version 8.7 or later, and there is none on PATH.") from None
        if not (found := re.search(r"(?m)^hostname (\S+)", result.stdout)):
            causes = (line for line in result.stderr.splitlines() if not CHATTER.match(line))
            raise Invalid(f"ssh cannot use {self.relay.destination} as a relay: {' '.join(causes)}")
        return found[1]

    @asynccontextmanager
    async def kept_up(self) -> AsyncIterator[dict[socket.socket, str]]:
        """Yields the relay's listener with its sender. It has one of its own, as ssh connects from loopback."""
        link = self.relay.link
        link.on_change = self._log_state
        with listen("127.0.0.1", 0) as listener:
            target = f"127.0.0.1:{listener.getsockname()[1]}"
            task = asyncio.create_task(link.keep_up(lambda: self._forward(link, target), LONGEST_PAUSE_SECONDS))
            try:
                yield {listener: SENDER}
            finally:
                task.cancel()
                await asyncio.wait([task])

    def _log_state(self, link: Link) -> None:
        log.log(logging.WARNING if link.state == "failed" else logging.INFO, "%s", about_relay(self.relay))

    async def _forward(self, link: Link, target: str) -> None:
        # The server's loopback, so that only its proxy can reach the port, and no credential crosses in the clear.
        remote = f"127.0.0.1:{self.relay.remote_port}"
        command = [*self._ssh, "-N", "-T", "-R", f"{remote}:{target}", "--", self.relay.destination]
        try:
            ssh = await launch(command, self._env, stderr=subprocess.STDOUT)
        except OSError as error:
            raise Unavailable(f"ssh could not be started: {error.strerror}.") from None
        last_lines: deque[str] = deque(maxlen=2)
        try:
            while raw := await ssh.read_line():
                line = printable(raw.decode(errors="replace").strip())[:300]
                if line.startswith(f"debug1: remote forward success for: listen {remote},"):
                    last_lines.clear()
                    link.become("connected")
                elif not CHATTER.match(line):
                    last_lines.append(line.removesuffix(".") + ".")
        finally:
            await ssh.stop()
        said = " ".join(last_lines) or "ssh ended, and gave no reason."
        raise Unavailable(" ".join([said, *(advice for sign, advice in ADVICE.items() if sign in said)]))
