"""Where the server is, for the links that its own apps show."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.base import CamelModel

routes = Routes(__name__)


class Address(CamelModel):
    base_url: str


@routes.get("/app/address", needs="admin")
async def get_address(call: Call) -> Address:
    """The address at which others reach this server: SKERRY_PUBLIC_URL, if that is set."""
    return Address(base_url=call.base_url)
