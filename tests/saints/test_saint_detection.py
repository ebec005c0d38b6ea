import random

import pytest

from app.settings import Settings
from models.entities.page_tagging import detect_page_language, tag_page
from models.entities.resolution import compute_entity_keys
from models.saints.calendars import read_roman_day
from models.saints.detection import find_listed_saints, find_titled_saints
from models.saints.gazetteer import load_saints
from tests.support.volumes import build_page_text

LITANY = {
    "Sancta trinitas unus deus miserere nobis": None,
    "Sancta maria ora pro nobis": "Saint Maria",
    "Sancta dei genitrix or̃": None,
    "Sc̃e michael or̃": "Saint Michael",
    "Omnes sancti angeli et archangeli orate": None,
    "Sancte Petre, ora pro nobis": "Saint Petrus",
    "ancte paule or": "Saint Paulus",
    "Sancte bartho lomee or": "Saint Bartholomaeus",
    "Sancte labrenti or": "Saint Laurentius",
    "Sancte dyonisi cum sociis tuis or": "Saint Dionysius",
    "Sancte ieronime or": "Saint Hieronymus",
    "Sancte Quuxwabe ora pro nobis": "Sancte Quuxwabe",
    "Sancta maria magdalena or": "Saint Maria Magdalena",
    "Sancta katherina or": "Saint Catharina",
    "Propicius esto parce nobis domine": None,
}
LATIN_PROSE = (
    "Deus qui nos beati Laurentii martyris tui annua sollemnitate letificas concede propitius ut "
    "cuius natalicia colimus etiam actiones imitemur per dominum nostrum qui tecum uiuit et regnat "
    "in unitate spiritus sancti deus per omnia secula seculorum et sancta fides nos ad uitam "
    "eternam perducat amen"
)


def tag_names(text, language):
    model = Settings().model_registry.get_model("tagger", "historical")
    return [mention.text for mention in tag_page(build_page_text(text, language), model)]


@pytest.mark.parametrize("language", ["lat", "fra", "ita", None])
def test_litany_yields_canonical_names_despite_misreadings(language):
    names = tag_names("\n".join(LITANY), language)
    expected = list(filter(None, LITANY.values()))
    assert [name for name in names if name in expected or name.startswith("Saint ")] == expected


def test_litany_tolerates_one_wrong_letter_in_each_long_name():
    generator = random.Random(0)
    names = [
        saint.name
        for saint in load_saints().values()
        if saint.is_common and len(saint.name) > 8 and " " not in saint.name
    ]
    lines = []
    for name in names:
        index = generator.randrange(len(name))
        lines.append(f"Sancte {name[:index]}x{name[index + 1 :]} ora pro nobis")
    mentions = find_listed_saints(build_page_text("\n".join(lines)))
    assert [mention.text for mention in mentions] == [f"Saint {name}" for name in names]


@pytest.mark.parametrize(
    "calendar",
    [
        "xiii c Sixti pape\nd Donati episcopi\nx g Laurentii martiris\nxviii a Tyburcii\nc Ypoliti",
        "xiii c Saint sixte\nd Saint donat\nx g Saint laurent\nxviii a S. tiburce\nc Saint ypolite",
    ],
)
def test_latin_and_french_calendars_yield_the_same_saints(calendar):
    names = [mention.text for mention in find_listed_saints(build_page_text(calendar))]
    expected = ["Sixtus", "Donatus", "Laurentius", "Tiburtius", "Hippolytus"]
    assert names == [f"Saint {name}" for name in expected]


@pytest.mark.parametrize(
    "text",
    [
        "Benedictus dominus deus israel\nquia uisitauit et fecit\nin domo dauid pueri sui\n"
        "lux perpetua luceat eis\niustus et clemens et felix\nin conspectu eorum\ninimici eorum",
        "S. Martin, grocer\nS. Thomas, baker\nS. Simon, tailor\nS. Vincent, smith\nS. Paul, clerk",
    ],
)
def test_ordinary_short_lines_have_no_saints(text):
    assert find_listed_saints(build_page_text(text)) == []


def test_title_marks_a_saint_in_prose_but_not_an_ordinary_word():
    mentions = find_titled_saints(build_page_text(LATIN_PROSE), is_latin=True)
    assert [(mention.text, mention.start) for mention in mentions] == [("Saint Laurentius", 4)]


def test_french_initial_and_street_are_not_saints():
    names = tag_names("Hier, M. S. Martin a prié saint Laurent dans la rue Saint-Denis.", "fra")
    assert [name for name in names if name.startswith("Saint ")] == ["Saint Laurentius"]


def test_each_saint_is_one_entity_across_volumes():
    keys = compute_entity_keys([("PER", label) for label in load_saints()]).values()
    assert len(set(keys)) == len(load_saints())
    assert not any(key.is_local for key in keys)


@pytest.mark.parametrize("declared_language", ["eng", "ita", "eng+lat", None])
def test_page_language_overrides_the_declared_one(declared_language):
    assert detect_page_language(build_page_text(LATIN_PROSE, declared_language)) == "lat"


@pytest.mark.parametrize(
    ("text", "month", "day"),
    [
        ("x g iiii id. Laurentii", 8, 10),
        ("Idus Ypoliti", 8, 13),
        ("vii id Dionisii", 10, 9),
        ("iij non. Blasii", 2, 3),
        ("Nonas Agathe", 2, 5),
        ("viii kl' Iacobi", 7, 25),
        ("xix kl. Felicis", 1, 14),
        ("pridie kalendas Siluestri", 12, 31),
        ("xix non Laurentii", 8, None),
        ("g id Laurentii", 8, None),
        ("x g Laurentii", 8, None),
    ],
)
def test_roman_dates_are_converted(text, month, day):
    assert read_roman_day(text, month) == day
