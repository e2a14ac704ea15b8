import pytest

from tests.support.library import Library


@pytest.fixture
async def library(platform):
    library = Library(platform)
    await library.new_base()
    return library
