import pytest

from tests.support.receiver import Receiver


@pytest.fixture
def api():
    with Receiver() as receiver:
        yield receiver
