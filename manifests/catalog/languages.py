"""Recognize language names and codes in catalogue values."""

from models.text.normalization import extract_terms

# The English name, then ISO 639 codes, a bar, and names in other languages.
_TABLE = """
Arabic ar ara | arabe arabisch arabo
Armenian hy hye arm | armenien armenisch
Catalan ca cat | catala katalanisch catalano
Chinese zh zho chi | chinois chinesisch cinese
Czech cs ces cze | tcheque tschechisch cestina
Danish da dan | danois danisch dansk
Dutch nl nld dut dum | neerlandais niederlandisch mittelniederlandisch nederlands middelnederlands flemish flamand olandese
English en eng enm ang | anglais englisch inglese ingles engels angielski saesneg
Ethiopic gez | geez ethiopien athiopisch
French fr fra fre frm fro | francais franzosisch altfranzosisch mittelfranzosisch francese frances frans francuski
German de deu ger gmh goh gml | allemand deutsch mittelhochdeutsch althochdeutsch niederdeutsch mittelniederdeutsch fruhneuhochdeutsch tedesco aleman duits niemiecki
Greek el ell gre grc | grec griechisch altgriechisch greco griego grieks
Hebrew he heb | hebreu hebraisch ebraico hebreo hebreeuws
Hungarian hu hun | hongrois ungarisch magyar
Icelandic is isl ice | islandais islandisch
Irish ga gle | irlandais irisch gaeilge
Italian it ita | italien italienisch italiano italiaans
Japanese ja jpn | japonais japanisch
Latin la lat | latein lateinisch latino latina latijn lacinski lacina lladin latim
Norwegian no nor nob | norvegien norwegisch norsk
Occitan oc oci pro | okzitanisch occitano provencal
Persian fa fas per | persan persisch persiano farsi
Polish pl pol | polonais polnisch polski
Portuguese pt por | portugais portugiesisch portugues portoghese
Russian ru rus | russe russisch russo
Sanskrit sa san | sanscrit
Spanish es spa | espagnol spanisch espanol castellano spagnolo spaans
Swedish sv swe | suedois schwedisch svenska
Syriac syr syc | syriaque syrisch
Turkish tr tur ota | turc turkisch
Welsh cy cym wel | gallois walisisch cymraeg
Yiddish yi yid | jiddisch
"""  # noqa: E501
_ROWS = [(row.split()[0], *row.split("|")) for row in _TABLE.strip().splitlines()]
_BY_CODE = {code: name for name, codes, _ in _ROWS for code in extract_terms(codes)}
_BY_NAME = {term: name for name, _, names in _ROWS for term in extract_terms(f"{name} {names}")}


def find_languages(value: str) -> list[str]:
    """Return the English names of the languages that `value` names, or lists as codes."""
    terms = extract_terms(value)
    # In prose, codes such as "it" and "de" are ordinary words.
    table = _BY_CODE if all(len(term) <= 3 for term in terms) and "no " not in value else _BY_NAME
    return list(dict.fromkeys(table[term] for term in terms if term in table))
