import pytest

from tests.support.openai_client import openai_client


@pytest.fixture
def client(embedded):
    with openai_client(embedded) as client:
        yield client
