"""Where the server is, for the links that its own apps show."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.base import CamelModel
from chalicelib.resources.links import LinkStatus

routes = Routes(__name__)


class RelayStatus(CamelModel):
    destination: str
    remote_port: int
    connection: LinkStatus


class Address(CamelModel):
    base_url: str
    relay: RelayStatus | None = None


@routes.get("/app/address", needs="admin")
async def get_address(call: Call) -> Address:
    """The address at which others reach this server, and the state of its relay, if it has one."""
    address = Address(base_url=call.base_url)
    if relay := call.platform.relay:
        connection = LinkStatus.of(relay.link)
        address.relay = RelayStatus(destination=relay.destination, remote_port=relay.remote_port, connection=connection)
    return address
