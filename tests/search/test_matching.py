"""Which query spellings match which page texts."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.page import PageContent
from models.text.normalization import extract_terms
from store.page_contents import save_machine_content
from store.pages import get_page
from store.volumes import update_volume
from tests.support.volumes import add_volume, build_page_text

pytestmark = pytest.mark.parametrize("database_url", [None])

MATCHING_CASES = [
    ("Congreſs", "CONGRESS"),
    ("the ﬁrst Æneid", '"first aeneid"'),
    ("vnto Iohn", '"unto John"'),
    ("Straße", "strasse"),
    ("Muͤller", "Müller"),
    (unicodedata.normalize("NFD", "élève"), "élève"),
    ("Łódź", "lodz"),
    ("l’homme", "l'homme"),
    ("d'Angleterre", "angleterre"),
    ("Waterloo²", "waterloo"),
    ("soft\u00adware", "software"),
    ("Ver⸗\nfaſſung", "verfassung"),
    ("a well-\nknown man", '"a well-known man"'),
    ("a well-\nknown man", '"wellknown man"'),
    ("at Saint-\nDenis", "denis"),
    ("un-\nbeliev-\nable", "unbelievable"),
    ("war — and peace", '"war and peace"'),
    ("ὁ λόγος", "ΛΟΓΟΣ"),
    ("в Москвѣ ёлка", "ЕЛКА"),
    ("בְּרֵאשִׁית בָּרָא", '"בראשית ברא"'),
    ("الْكِتَـــاب", "الكتاب"),
    ("東京都の天気", "京都"),
    ("北\n京大学", "北京"),
    ("서울에서", "서울"),
    ("ภาษาไทย", "ไทย"),
    ("हिन्दी भाषा", "भाषा"),
    ("Londou", "london~"),
    ("govemment", "government~"),
    ("Londoner", "LOND*"),
    ("Domine", "*omine"),
    ("Domine", "d*m*e"),
    ("Herr Müller", "Mueller"),
    ("Herr Mueller", "Müller"),
    ("Müller und Aerzte", '"Müller und Ärzte"'),
    ("about 1,200 men", '"1200 men"'),
    ("about 1200 men", "1,200"),
    ("the mer=\nchant sailed", '"the merchant sailed"'),
    ("the pas–\nsengers left", '"passengers left"'),
    ("a ware -\nhouse fire", '"a warehouse fire"'),
    ("the war—\nand peace", '"the war and peace"'),
    ("the war—\nand peace", "war"),
    ("Dear Madam:\nYour letter", "Dear Madam:Your"),
    ("labia mea aperies", '"labia aperies"~1'),
    ("labia mea aperies et os", '"labia aperies os"~2'),
]
NON_MATCHING_CASES = [
    ("hap-\npen", "pen"),
    ("the rein", "therein"),
    ("apart", '"a part"'),
    ("govemment", "government~1"),
    ("京の都", "京都"),
    ("がっこう", "かっこう"),
    ("भाषा", "भष"),
    ("DNS", "dominus"),
    ("Muller", "Mueller"),
    ("labia mea aperies et os", '"labia aperies os"~1'),
    ("domine labia mea aperics", '"domine labia mea aperies"'),
    ("to rob; it's; so", "robed OR sed OR set"),
]
MANUSCRIPT_CASES = [
    ("dñs", "dominus"),
    ("dn̄m ihũ", '"dominum jesu"'),
    ("celum ⁊terra", '"caelum et terra"'),
    ("ꝑ oĩa scła", '"per omnia saecula"'),
    ("suꝑ nos miscd̾ia eiꝰ", '"super nos misericordia eius"'),
    ("ꝑ foi", '"par foi"'),
    ("Assũpta ẽ u̾go", '"assumpta est virgo"'),
    ("ꝯme gͣnt", '"comme grant"'),
    ("s; atq; ⁊̃ omnib; ÷", '"sed atque etiam omnibus est"'),
    ("scõꝵ", "sanctorum"),
    ("dabit benig\nnitatem : et", '"dabit benignitatem et"'),
    ("D ist maroie", "dist"),
    ("manet ineternũ", '"in aeternum"'),
    ("iusticia", "justitia"),
    ("dñs", "dñs"),
    ("dñe", "domin*"),
    ("benig\nnitatem", "benignitatem~"),
    ("fili\num", "filium~1"),
    ("da michi", "mihi"),
    ("xpristum", "Christum"),
    ("Omine", "Domine"),
    ("Omine labia mea aperies", '"Domine labia mea aperies"'),
    ("Cus inadiu torium meũ mtende", '"Deus in adjutorium meum intende"'),
    ("magnam miscricordiam", "misericordiam"),
    ("in g̃natiõe et pgenie", '"in generatione et progenie"'),
]


@pytest.mark.parametrize(
    ("cases", "material", "should_match"),
    [
        (MATCHING_CASES, "print", True),
        (NON_MATCHING_CASES, "print", False),
        (MANUSCRIPT_CASES, "manuscript", True),
    ],
)
def test_query_matches_spelling_variants(context, search_api, cases, material, should_match):
    volume = add_volume(context, [text for text, _ in cases])
    with context.database.write() as connection:
        update_volume(connection, volume, material=material)
    for number, (text, q) in enumerate(cases, 1):
        boxes = {result["page"]: result["boxes"] for result in search_api(q)["results"]}
        assert (number in boxes) == bool(boxes.get(number)) == should_match, (text, q)


def test_portuguese_tilde_is_not_expanded(context, search_pages):
    volume = add_volume(context, ["mão", "mão"])
    with context.database.write() as connection:
        content = PageContent(build_page_text("mão", "por"))
        save_machine_content(connection, get_page(connection, volume, 2).id, content)
    assert (search_pages("mano"), search_pages("mao")) == ([1], [1, 2])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(text=st.text() | st.text("ŀﷺ⑴½ͅẞİǆ㍿¨ꝰ｜＃，～ a"))
def test_terms_never_contain_separators(database_url, text):
    # The appended word guarantees at least one term.
    search_terms = extract_terms(f"{text} word")
    assert search_terms
    for term in search_terms:
        assert term
        assert not any(c.isspace() or c in "|,#~.=-" for c in term)
