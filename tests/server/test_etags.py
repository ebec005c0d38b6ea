import pytest

from app.server.etags import matches_etag, require_etag_match
from models.errors import StaleError


@pytest.mark.parametrize("etag", ['"42"', 'W/"42"'])
@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('"42"', True),
        ('W/"42"', True),
        ('"41",W/"42"', True),
        ("*", True),
        ('"4"', False),
        ("", False),
    ],
)
def test_etag_comparison_is_weak(etag, header, expected):
    assert matches_etag(header, etag) == expected


def test_stale_error_names_both_etags():
    with pytest.raises(StaleError, match='"41" does not match the current ETag "42"'):
        require_etag_match('"41"', '"42"')
