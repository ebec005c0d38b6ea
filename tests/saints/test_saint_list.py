import pytest

from app.services.saints import list_saints_by_section
from models.entities.page_tagging import tag_page
from models.page import PageContent
from store.entities.resolution import resolve_entities
from store.page_contents import save_machine_content
from store.pages import list_pages
from tests.support.volumes import add_volume, build_page_text

CALENDAR = "viii id Sixti pape\nd Ciriaci\niiii id Laurentii martiris\na Tyburcii\nc Ypoliti"
LITANY = "Sancte stephane ora\nSancte laurenti ora\nSancte vincenti ora\nSancte {} ora"


def add_hours(context, label, texts, private=False):
    volume = add_volume(context, [None] * len(texts), label=label, private=private)
    model = context.settings.model_registry.get_model("tagger", "historical")
    with context.database.write() as connection:
        for page, text in zip(list_pages(connection, volume), texts, strict=True):
            page_text = build_page_text(text, "lat")
            save_machine_content(
                connection, page.id, PageContent(page_text, tag_page(page_text, model))
            )
        resolve_entities(connection, volume)
    return volume


def test_saints_are_listed_by_section_with_dates_and_rarity(context, client):
    texts = [CALENDAR, LITANY.format("audoene"), "meritis beati Laurentii et beati Laurentii"]
    volume = add_hours(context, "Rouen", texts)
    for index in range(4):
        add_hours(context, f"Paris {index}", [LITANY.format("martine")])
    add_hours(context, "Private", [LITANY.format("audoene")], private=True)
    with context.database.read() as connection:
        sections, volume_count = list_saints_by_section(connection, volume, include_private=False)
    assert volume_count == 5
    assert [s.mention.text for s in sections["litany"] if s.is_rare] == ["Saint Audoenus"]
    dates = [(s.month, s.day, s.is_day_read) for s in sections["calendar"][:3]]
    assert dates == [(8, 6, True), (8, 8, False), (8, 10, True)]
    laurentius = [
        s.mention for saints in sections.values() for s in saints if "Laur" in s.mention.text
    ]
    assert (len(laurentius), len({mention.entity_id for mention in laurentius})) == (3, 1)
    page = client.get(f"/volumes/{volume}/saints").text
    assert all(text in page for text in ("10 August", "[8] August", "Rare: 1 of 5 volumes"))


@pytest.mark.parametrize("database_url", [None])
def test_search_finds_an_inflected_saint_by_the_nominative(context, client):
    add_hours(context, "Rouen", [CALENDAR])
    context.search_index.wait_until_current()
    assert client.get("/api/search", params={"q": "person:Laurentius"}).json()["total"] == 1
