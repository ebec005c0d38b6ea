import textwrap

import pytest

from app.services.references import parse_reference_set
from models.errors import BadInputError
from tests.support.books_of_hours import add_errors
from tests.support.in_process_server import InProcessServer
from tests.support.volumes import add_volume

POEM = (
    "Μῆνιν ἄειδε θεὰ Πηληϊάδεω Ἀχιλῆος οὐλομένην, ἣ μυρί᾽ Ἀχαιοῖς ἄλγε᾽ ἔθηκε, πολλὰς δ᾽ ἰφθίμους "
    "ψυχὰς Ἄϊδι προΐαψεν ἡρώων, αὐτοὺς δὲ ἑλώρια τεῦχε κύνεσσιν οἰωνοῖσί τε πᾶσι"
)
POEM_LINES = add_errors(textwrap.wrap(POEM, 40), 0.08)


def test_changing_references_repeats_only_the_sections_step():
    with InProcessServer() as server:
        volume = add_volume(server.context, ["A title page", None, "\n".join(POEM_LINES)])

        def list_titles_after(response):
            assert server.wait_for_ingest(response.json()["ingest"])["state"] == "done"
            sections = server.client.get(f"/api/volumes/{volume}/sections").json()["sections"]
            return [(text["title"], text["first"]["page"]) for x in sections for text in x["texts"]]

        upload = server.client.put("/api/references/epic", files={"files": ("Ἰλιάς.txt", POEM)})
        assert list_titles_after(upload) == [("Ἰλιάς", 3)]
        assert "epic" in server.client.get("/references").text
        assert server.get_anonymously("/api/references").status_code == 401
        assert list_titles_after(server.client.delete("/api/references/epic")) == []
        assert [call[0] for call in server.calls] == ["run", "run"]


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("a/b", [("a.txt", POEM.encode())], "Set name"),
        ("hours", [("a.txt", POEM.encode())], "bundled"),
        ("epic", [], "no texts"),
        ("epic", [("a.txt", POEM.encode("utf-16"))], "UTF-8"),
        ("epic", [("a.txt", b"Amen")], "4 letters"),
        ("epic", [("a.txt", POEM.encode())] * 2, "name of its own"),
    ],
)
def test_invalid_set_is_rejected(name, files, message):
    with pytest.raises(BadInputError, match=message):
        parse_reference_set(name, files)
