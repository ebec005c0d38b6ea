"""Normalized titles, particles and common names in English, French and German."""

import re

from models.text.normalization import normalize_text


def _parse_word_set(text: str) -> frozenset[str]:
    return frozenset(normalize_text(text).split())


def _parse_word_mapping(text: str) -> dict[str, str]:
    return {
        short: long for short, _, long in (pair.partition(":") for pair in _parse_word_set(text))
    }


def is_title(word: str) -> bool:
    return word in TITLES or bool(_COMPOUND_TITLE.fullmatch(word))


_COMPOUND_TITLE = re.compile(
    r".*(minister|prasident|kanzler|abgeordnete|sekretar|direktor|marschall|leutnant)(s|n|r|en)?"
)
ARTICLES = _parse_word_set("the le la les l der die das dem den des")
PARTICLES = _parse_word_set("of de du des d la le l the von van vom zu der den di da del")
GENERATION_SUFFIXES = _parse_word_set(
    "jr jun junior sr sen senior fils père aîné jeune elder younger"
)

MARRIED_TITLES = _parse_word_set("mrs mistress madam madame mme veuve vve frau witwe lady dame")
MARRIED_TITLES |= _parse_word_set(
    "duchess duchesse herzogin countess comtesse gräfin baronne baronin marquise"
)
MARRIED_TITLES |= _parse_word_set("aunt tante")
UNMARRIED_TITLES = _parse_word_set("miss mademoiselle mlle melle fräulein frl")
ORDINARY_TITLES = (
    MARRIED_TITLES
    | UNMARRIED_TITLES
    | _parse_word_set(
        "mr mister messrs m mm monsieur messieurs sieur me maître citoyen herr herrn herren hr hrn "
        "dr doctor docteur doktor prof professor professeur rev reverend abbé pfarrer genosse "
        "uncle oncle onkel"
    )
)
SOVEREIGN_TITLES = _parse_word_set(
    "king roi könig königs queen reine königin emperor empereur kaiser kaisers kaiserin pope pape "
    "papst"
)
RANK_TITLES = _parse_word_set(
    "sir lord hon honorable honourable judge senator sénateur député abg gov governor gouverneur "
    "president ministre bürgermeister mayor secretary captain capt capitaine hauptmann kapitän "
    "colonel col oberst major maj lieutenant lieut lt general gen admiral amiral commodore "
    "commandant marshal maréchal sergeant bishop évêque bischof cardinal kardinal mgr monseigneur "
    "prince prinz fürst fürsten duke duc herzog earl count comte graf grafen marquis baron "
    "freiherr freiherrn"
)
TITLES = ORDINARY_TITLES | SOVEREIGN_TITLES | RANK_TITLES

CANONICAL_WORDS = _parse_word_mapping(
    "st:saint ste:sainte sankt:saint and:& et:& und:& co:company cie:compagnie"
)
FORENAME_ABBREVIATIONS = _parse_word_mapping(
    "wm:william thos:thomas chas:charles geo:george jas:james jno:john robt:robert benj:benjamin "
    "saml:samuel edw:edward richd:richard joh:johann friedr:friedrich heinr:heinrich wilh:wilhelm"
)

COMMON_NAMES = _parse_word_set(
    "john james william thomas george charles henry edward richard robert joseph david peter paul "
    "samuel jack harry frank arthur philip francis michael alexander frederick albert mary anne "
    "ann jane elizabeth margaret sarah alice catherine jean pierre jacques louis henri françois "
    "georges andré philippe marie jeanne louise marguerite johann hans karl carl friedrich wilhelm "
    "heinrich franz josef ludwig otto fritz georg maria anna elisabeth "
    "smith jones williams brown taylor johnson wilson davis davies miller moore clark white hall "
    "thompson jackson walker wright robinson wood green harris lewis young king baker adams allen "
    "scott hill evans roberts campbell anderson cook martin bernard dubois durand petit moreau "
    "simon laurent lefebvre leroy roux dupont michel fournier girard müller schmidt schneider "
    "fischer weber meyer mayer maier wagner becker schulz hoffmann koch bauer richter klein wolf "
    "schwarz braun huber neumann "
    "aaron abel abraham adam adolf adolphe adrian alan albrecht alfred alois alphonse amos "
    "andreas andrew anthony antoine anton antonio archibald armand arnold august auguste ben "
    "benjamin bernhard bert bertrand bill billy bob bruno caleb cecil charlie charley christian "
    "christoph christopher claude clement conrad dan daniel denis dennis dick donald douglas "
    "duncan eddie edgar edmond edmund édouard eduard edwin elias émile emil emmanuel eric erich "
    "ernest ernst étienne eugen eugene felix ferdinand fernand franklin fred frédéric gabriel "
    "gaston geoffrey gerald gérard gilbert giovanni godfrey gottfried gregory guillaume gustav "
    "gustave harold herbert herman hermann horace howard hubert hugh hugo humphrey isaac ivan "
    "jacob jakob jasper jeremiah jerome jerry jimmy joachim joe johannes johnny jonas jonathan "
    "josé joshua josiah juan jules julian julien julius konrad kurt lawrence léon leonard leopold "
    "lucien luke marc marcel marcus mark mathieu matthew matthias maurice max maximilian moritz "
    "nathan nathaniel ned nicholas nicolas nikolaus norman oliver olivier oscar oskar patrick "
    "pedro percy ralph randolph raoul raymond reginald rené reuben roger roland rudolf rudolph "
    "rupert sebastian sidney stefan stephan stephen steve theodor theodore timothy tommy tony "
    "victor vincent walter werner will willie willy "
    "abigail ada adelaide adèle agatha agathe agnes amelia amélie amy angela annette annie "
    "antoinette augusta barbara beatrice bella berta bertha berthe bessie beth betsy betty blanche "
    "bridget camille carrie caroline catharine cécile cecilia celia charlotte christina christine "
    "claire clara constance cora daisy deborah diana dolly dora dorothea dorothy edith edna elsa "
    "eleanor elise eliza ella ellen elsie émilie emily emma esther ethel eugénie eva evelyn fanny "
    "flora florence frances françoise frieda gabrielle geneviève georgiana germaine gertrud "
    "gertrude grace grete hannah harriet hedwig helen helena hélène henrietta henriette hester "
    "hetty hilda irene isabel isabella isabelle janet jenny jessie joan joanna johanna josephine "
    "judith julia julie juliette kate katharina katharine katherine kathleen kitty laura lena lily "
    "lina lizzie lotte louisa lucie lucy luise lydia mabel madeleine maggie margarete marian "
    "marianne marion martha marthe mathilde matilda maud mildred minna minnie miriam molly nancy "
    "nell nellie nelly nora olga olivia pauline peggy phoebe polly rachel rebecca rosa rose ruth "
    "sally sara sophia sophie susan susanna suzanne sylvia teresa theresa thérèse ursula victoria "
    "violet virginia yvonne "
    "bailey barnes bell bennett brooks butler carter collins cooper cox edwards fisher ford foster "
    "graham grant gray hamilton holmes hughes hunt jenkins kelly lee marshall mason mitchell "
    "morgan morris murphy murray palmer parker perry phillips powell price reed reynolds rogers "
    "richardson ross russell shaw simpson spencer stevens stewart sullivan turner ward "
    "warren watson webb wells west blanc bonnet dumont dupuis duval faure fontaine garnier "
    "gauthier guérin lambert lefèvre legrand mercier morel perrin rey robin roussel "
    "baumann berger franke fuchs gruber hartmann hofer hofmann kaufmann keller krause krüger lang "
    "lange lehmann meier moser pichler schmid schmitt schröder schulze steiner vogel zimmermann"
)
"""Names that are too common to be matched across volumes without another name."""

FEMALE_FORENAME = re.compile(
    r".*(a|ine|tte|lle|ie|ise|nne|ane|ice|beth|garet|gret|trud|hild|lly|ily|cy|tty)"
    r"|mary|ann|sarah|hannah|ruth|edith|susan|helen|ellen|agnes|frances|rachel|esther|grace|kate"
)
