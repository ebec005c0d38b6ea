"""The pages as HTML, without a browser."""

import re
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
from fastapi import Request
from fastapi.testclient import TestClient
from jinja2 import UndefinedError
from lxml import html

from app.context import AppContext
from app.server.application import create_app
from app.server.auth import AUTH_COOKIE_NAME
from app.settings import Settings
from app.web.charts import Axis, build_histogram
from app.web.rendering import PageRenderer
from store.tokens import create_token
from tests.support.seed_data import MARKUP, list_web_page_paths, seed_database
from tests.support.server import TOKEN
from tests.support.volumes import add_volume

BASE_URL = "https://rubricator.example/tools/rubricator"
SAME_ORIGIN_HEADERS = {"Sec-Fetch-Site": "same-origin"}
sqlite_only = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
def context(database_url):
    app_context = AppContext(Settings(database_url=database_url, token=TOKEN, base_url=BASE_URL))
    yield app_context
    app_context.database.close()


@pytest.fixture
def seeded(context, library):
    return seed_database(context, library)


@pytest.fixture
def client(context):
    with TestClient(create_app(context), BASE_URL, headers={"Accept": "text/html"}) as client:
        yield client


def sign_in_as(client, context, role):
    client.cookies.clear()
    if role:
        with context.database.write() as connection:
            client.cookies[AUTH_COOKIE_NAME] = create_token(connection, f"an {role}", role)


def get_element_texts(client, path, xpath="//main"):
    elements = html.fromstring(client.get(path).raise_for_status().text).xpath(xpath)
    return [" ".join(element.text_content().split()) for element in elements]


def crawl_site(client, library):
    """Follow each link once per path and last query parameter. Return HTML responses by URL."""
    queue, seen, pages = [f"{BASE_URL}/"], set(), {}
    while queue:
        url = queue.pop(0)
        parts = urlsplit(url)
        name, value = (parse_qsl(parts.query) or [("", "")])[-1]
        visit_key = (parts.path, name, name == "tab" and value)
        if visit_key in seen or url.startswith(library.url):
            continue
        seen.add(visit_key)
        assert url.startswith(f"{BASE_URL}/")
        response = client.request(
            "HEAD" if "/export/" in url else "GET", url, follow_redirects=False
        )
        assert response.status_code < 400, url
        if response.is_redirect:
            queue.append(urljoin(url, response.headers["Location"]))
        elif response.headers["Content-Type"].startswith("text/html"):
            pages[url] = response
            for link in html.fromstring(response.text).xpath("//@href | //@src"):
                queue.append(urljoin(url, link))
            if url == f"{BASE_URL}/search":
                queue += [f"{url}?q=plymouth", f"{url}?q=gloss"]
    return pages


@pytest.mark.parametrize(
    ("database_url", "role"),
    [("sqlite", "editor"), ("postgresql", "admin")],
    indirect=["database_url"],
)
def test_links_work_under_path_prefix_and_markup_is_escaped(context, seeded, client, library, role):
    sign_in_as(client, context, role)
    pages = crawl_site(client, library)
    assert len(pages) > 20
    if role == "admin":
        reached = {urlsplit(url).path for url in pages} | {urlsplit(BASE_URL).path + "/sign-in"}
        unreached = {
            urlsplit(BASE_URL + path).path for path in list_web_page_paths(seeded)
        } - reached
        assert not unreached
    for url, response in pages.items():
        page = html.fromstring(response.text)
        assert not page.xpath("//x-stray | //script[not(@src)]"), url
        assert "script-src 'self';" in response.headers["Content-Security-Policy"]
        assert all(action.startswith("/tools/") for action in page.xpath("//@action"))
        requests = page.xpath("//main//@data-request")
        admin_path_pattern = re.compile(r"/api/(collections|tokens|ingests|review|volumes/\w+$)")
        assert role == "admin" or not any(map(admin_path_pattern.search, requests)), url
    assert (
        MARKUP
        in get_element_texts(client, f"/volumes/{seeded.volume}/pages/1", "//*[@class='words']")[0]
    )


@sqlite_only
def test_no_page_shows_a_private_volume_to_the_public(
    context, seeded, client, admin_headers, library
):
    private_text = re.compile("Voyage North|James|Cooke|Endcavour|A gloss")
    pages = crawl_site(client, library)
    assert not [url for url, page in pages.items() if re.search("<x-stray|data-request", page.text)]
    previously_public = [url for url, page in pages.items() if private_text.search(page.text)]
    assert len(previously_public) > 20
    client.patch(f"/api/volumes/{seeded.volume}", json={"public": False}, headers=admin_headers)
    for url in [*previously_public, *list_web_page_paths(seeded)]:
        # The viewer page echoes the request's own query, so remove it.
        assert not private_text.search(client.get(re.sub("q=[A-Z][^&]*", "", url)).text), url


@sqlite_only
def test_signed_out_pages_show_no_shell_command(seeded, client, library):
    pages = crawl_site(client, library)
    assert f"{BASE_URL}/sign-in" in pages
    assert [url for url, page in pages.items() if "<code>rubricator" in page.text] == []


@sqlite_only
def test_undefined_template_variable_raises(context):
    request = Request({"type": "http", "path": "/", "query_string": b"", "headers": []})
    with pytest.raises(UndefinedError, match="heading"):
        PageRenderer(request, context, None).render_template("error")


@sqlite_only
def test_private_collection_is_hidden_when_signed_out(seeded, client, admin_headers):
    client.patch(
        f"/api/collections/{seeded.collection}", json={"public": False}, headers=admin_headers
    )
    (parent_path,) = html.fromstring(client.get("/collections").text).xpath("//h2/a/@href")
    for path in (
        "/collections",
        "/collections?q=voy",
        f"/volumes/{seeded.volume}",
        urljoin(BASE_URL, parent_path),
    ):
        assert "Voyages" not in client.get(path).text
        assert "Voyages" in client.get(path, headers=admin_headers).text


@sqlite_only
def test_editor_and_admin_pages_require_their_role(context, seeded, client):
    restricted_paths = [
        path
        for path in list_web_page_paths(seeded)
        if re.search("review|ingests|tokens|edit", path)
    ]
    for path in restricted_paths:
        assert client.get(path).url.params["next"] == path
    sign_in_as(client, context, "editor")
    assert [path for path in restricted_paths if client.get(path).status_code != 200] == ["/tokens"]


@sqlite_only
def test_empty_installation_shows_empty_states(context, client):
    context.search_index.wait_until_current()
    sign_in_as(client, context, "admin")
    for path in (
        *("/", "/ingests", "/volumes", "/collections", "/entities", "/quality", "/search?q=a"),
        *("/review", "/review/clusters", "/review/names", "/review/history"),
    ):
        assert get_element_texts(client, path, "//*[@class='empty']"), path


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_invalid_parameters_render_page_without_server_error(context, seeded, client):
    sign_in_as(client, context, "admin")
    paths = {path.partition("?")[0] for path in list_web_page_paths(seeded)}
    assert paths
    for path in paths:
        for parameters in (
            dict.fromkeys(("q", "class", "add", "person"), "cook\x00%"),
            {"volume": "\x00", "q": "cook"},
            {"offset": 9999, "cluster": 9999, "skipped": 150, "band": 0, "q": "cook"},
            dict.fromkeys(("offset", "band", "cluster", "skipped", "before"), "9" * 30),
        ):
            response = client.get(path, params=parameters)
            assert response.status_code < 500, (path, parameters)
            assert "<main" in response.text


@sqlite_only
def test_error_pages_show_the_cause(seeded, client, admin_headers):
    client.delete(f"/api/volumes/{seeded.other}", headers=admin_headers)
    for path, status, expected_text in (
        ("/nowhere", 404, "No page exists at this URL"),
        (f"/volumes/{seeded.other}", 410, f"Volume {seeded.other} was deleted"),
        (
            f"/volumes/{seeded.volume}/pages/9",
            404,
            f"Page 9 of volume {seeded.volume} was not found",
        ),
        ("/search?q=a)", 200, "unmatched closing parenthesis"),
        ("/search?q=plymoth", 200, "Did you mean"),
    ):
        response = client.get(path)
        assert (response.status_code, expected_text in response.text) == (status, True), path


@sqlite_only
def test_filters_and_paging(context, seeded, client):
    titles, labels = "//*[@class='title']", "//*[@class='label']"
    assert get_element_texts(client, "/volumes?q=ALMANAC", titles) == ["An Almanac"]
    long_volume_id = add_volume(
        context, [None] * 123, label="Long", classes=["text"] * 121 + ["blank"] * 2
    )
    assert get_element_texts(client, f"/volumes/{long_volume_id}?class=blank", labels) == [
        "long-122",
        "long-123",
    ]
    assert get_element_texts(
        client, f"/volumes/{long_volume_id}?class=text&offset=120", labels
    ) == ["long-121"]
    assert get_element_texts(
        client, "/entities?type=LOC", "//*[contains(@class, 'index')]//bdi"
    ) == ["Plymouth"]
    assert get_element_texts(client, "/search?q=plymouth", "//h2")[0] == "2 pages in 1 volume"
    assert (
        get_element_texts(client, "/search?q=plymouth&person=James Cook", "//h2")[0]
        == "1 page in 1 volume"
    )


@sqlite_only
def test_chart_points_and_bars_link_to_their_volumes(seeded, client):
    for path in ("/quality", "/quality?of=text"):
        page = html.fromstring(client.get(path).text)
        points = {link.rpartition("/")[2] for link in page.xpath("//a[circle]/@href")}
        assert points == {seeded.volume, seeded.other}
        rows_by_bar = [
            get_element_texts(client, f"/quality{bar}", "//tbody/tr")
            for bar in page.xpath("//a[rect]/@href")
        ]
        assert sum(map(len, rows_by_bar)) == 2


@pytest.mark.parametrize("value", [0, 0.02, 0.299, 0.3, 0.58, 0.999, 1])
def test_axis_range_contains_value(value):
    (bar,) = build_histogram([value])
    x_axis, y_axis = Axis.up_to_one(value), Axis.from_zero(value * 700, 1)
    assert (
        0
        <= x_axis.to_percent(bar.lower_bound)
        <= x_axis.to_percent(value)
        <= x_axis.to_percent(bar.upper_bound)
        <= 100
    )
    assert 0 <= y_axis.to_percent(value * 700) <= 100
    assert 2 <= len(y_axis.tick_values) <= 6


@sqlite_only
def test_sign_in_and_sign_out(client):
    def sign_in(token, next="/review", headers=SAME_ORIGIN_HEADERS):
        form = {"token": token, "next": next}
        return client.post("/sign-in", data=form, headers=headers, follow_redirects=False)

    assert "failed=1" in sign_in("wrong").headers["Location"]
    assert sign_in(TOKEN, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert not client.cookies
    for external_url in ("//other.example", "https://other.example", "/\\other.example"):
        assert sign_in(TOKEN, external_url).headers["Location"] == "/tools/rubricator/"
    response = sign_in(f" {BASE_URL}/sign-in?token={TOKEN}\n")
    assert response.headers["Location"] == "/tools/rubricator/review"
    flags = set(response.headers["Set-Cookie"].split("; "))
    assert flags >= {"HttpOnly", "Secure", "SameSite=lax", "Path=/tools/rubricator"}
    assert client.post("/sign-out", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    client.post("/sign-out", headers=SAME_ORIGIN_HEADERS)
    assert not client.cookies
