"""Each route declares a permission. `users/test_every_route.py` holds every credential to them."""

import pytest

from chalicelib.api.routing import Routes
from chalicelib.platform.errors import Forbidden
from chalicelib.resources.principal import Principal

VISITOR = Principal(kind="visitor", id="ada")


async def handler(call): ...


def test_a_route_that_names_no_permission_cannot_be_declared():
    with pytest.raises(TypeError, match="needs"):
        Routes(__name__).get("/v1/things")


def test_a_route_that_names_an_unknown_permission_cannot_be_declared():
    with pytest.raises(ValueError, match="GET /v1/things needs 'things:read', which is no permission"):
        Routes(__name__).get("/v1/things", needs="things:read")(handler)


@pytest.mark.parametrize("permission", ["approve", "delegate", "private_tools", "threads:read"])
def test_a_visitor_is_refused_what_is_the_owners(permission):
    with pytest.raises(Forbidden, match=permission):
        VISITOR.require(permission)
