"""Articles, pronouns, prepositions, conjunctions and auxiliaries.

The lists in common libraries also hold words such as "world", "goods" and "right", whose loss
would mislead a historian.
"""

from collections import Counter
from collections.abc import Iterable

from models.text.language_aliases import get_base_language
from models.text.normalization import normalize_text

_STOP_WORDS = {
    "eng": """& a about after all am an and any are as at be because been before being between both
        but by can could did do does doth each for from had has hath have having he her hers him
        his how i if in into is it its me my no nor not of on or our ours shall she should so some
        such than that the thee their theirs them then there these they this those thou through thy
        to under until unto upon us was we were what when where which while who whom whose why will
        with would ye you your yours""",
    "fra": """& a ai au aux avait avaient avec avoit c' car ce ces cet cette comme d' dans de des
        donc dont du elle elles en entre es est estoit et étaient était étoit être eu eux fut il ils
        j' je jusqu' l' la le les leur leurs lorsqu' lui luy m' ma mais me mes moi mon n' ne ni nos
        notre nous on ont ou par pas pour puisqu' qu' que qui s' sa sans se ses si son sont sous sur
        t' ta te tes toi ton tu un une vos votre vous y""",
    "deu": """& aber als am an auch auf aus bei bey bin bis da das dass dem den denn der des die
        dies diese diesem diesen dieser dieses doch du durch ein eine einem einen einer eines er es
        für gegen habe haben hat hatte hatten ich ihm ihn ihnen ihr ihre ihrem ihren ihrer im in ins
        ist man mich mir mit nach nicht noch ob oder ohne sei sein seine seinem seinen seiner sey
        seyn sich sie sind so über um und uns unter vom von vor war waren was weil welche welcher
        wenn wer werden wie wir wird wurde wurden zu zum zur""",
    "lat": """& ⁊ a ab ac ad ante apud at atque aut autem cui cuius cum de dum e ea eam ego ei eis
        eius enim eo eorum eos erat ergo esse est et etiam eum ex fuit haec hec hic hoc iam id
        igitur illa ille illud in inter ipse is ita me mihi nam ne nec neque nisi nobis non nos ob
        per post pro propter qua quae quam que quem qui quia quibus quid quidem quis quo quod se sed
        si sibi sic sicut sine sit sive sub sunt super tamen te tibi tu ut vel vobis vos""",
    "ita": """& a ad agli ai al all' alla alle che chi ci come con d' da dal dall' dalla degli dei
        del dell' della delle di e ed egli era essere fra fu gli ha hanno i il in io l' la le lo
        loro lui ma mi ne nei nel nell' nella noi non o per questa questo se si sono su sua sul
        sulla suo tra tu un un' una uno voi""",
    "spa": """& a al como con de del desde el ella ellas ellos en entre era es esa ese esta este
        esto fue ha han hasta la las le les lo los me mi ni no nos o para pero por porque que quien
        se ser si sin sobre son su sus te tu un una uno y yo""",
    "nld": """& aan al als bij dan dat de den der des deze die dit door een en er had hebben heeft
        hem het hij hun ik in is maar met mij naar niet of om onder ons ook op over te ten ter tot
        uit van voor waren was wat werd wij worden wordt ze zich zij zijn""",
}
_NORMALIZED_STOP_WORDS = {
    language: frozenset(normalize_text(words).split()) for language, words in _STOP_WORDS.items()
}


def get_stop_words(language: str | None, words: Iterable[str]) -> frozenset[str]:
    """Return the normalized stop words of `language`, a Tesseract code.

    If `language` is `None`, return the list that matches the most of the normalized `words`.
    """
    if language is None:
        counts = Counter(words)
        return max(
            _NORMALIZED_STOP_WORDS.values(),
            key=lambda stop_words: sum(counts[word] for word in stop_words),
        )
    base_language = get_base_language(language[:3], include_historical=True)
    return _NORMALIZED_STOP_WORDS.get(base_language, frozenset())
