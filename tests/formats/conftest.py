import pytest

from tests.support.mock_iiif_server import MockIiifServer


@pytest.fixture
def library():
    with MockIiifServer() as library:
        yield library
