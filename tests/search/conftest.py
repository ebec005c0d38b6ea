import pytest


@pytest.fixture
def search_api(client):
    """A function that returns the JSON response of /api/search."""

    def send_request(q, headers=None, **parameters):
        response = client.get("/api/search", params={"q": q, **parameters}, headers=headers)
        assert response.status_code == 200, response.text
        return response.json()

    return send_request


@pytest.fixture
def search_pages(search_api):
    """A function that returns the sorted page numbers that match a query."""
    return lambda q, **options: sorted(
        result["page"] for result in search_api(q, **options)["results"]
    )
