"""The little English grammar that names need."""

import re
from collections.abc import Sequence


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


COLOURS = _words(
    "black white grey gray silver gold red blue green yellow pink purple orange brown beige"
)
GRADES = _words(  # adjectives, which say little unless it is known what they describe
    "low mid medium high small large big short long tall regular compact midsize subcompact mini "
    "good bad poor fair average normal abnormal norm std standard basic other others none unknown "
    "misc front rear left right top side up down flat present absent full half single double new "
    "old light heavy extra all both only 其他 一般 优秀 良好 较弱"
)
SALES_TALK = _words(  # words of titles that never say what a thing is
    "pro max plus ultra lite edition series serie version model type range class pack pcs piece "
    "pair set kit size sale free best premium luxury budget original classic special limited "
    "deluxe super quality great use used made make one two three four five six gms oem without "
    "like get"
)
VAGUE_NOUNS = _words(  # which need the word before them: a shelving unit
    "unit combination section system machine frame item product accessory device solution body"
)
ABBREVIATIONS = _words("tv pc suv mpv muv cpu gpu ssd hdd dvd atv dslr")
_UNCOUNTED = _words(
    "furniture equipment food fruit rice tea coffee milk water juice oil sugar salt flour bread "
    "butter cheese chicken beef pork fish meat bacon honey pasta chocolate cream powder ghee soap "
    "paper care wash storage luggage apparel jewellery jewelry stationery cutlery crockery dairy "
    "beauty health home kitchen garden decor media audio music art hair skin gear makeup wine beer "
    "men women children people breakfast produce seafood poultry bakery laundry clothing bedding "
    "lighting sport fashion fitness office baby travel"
)
_ADJECTIVES = (
    COLOURS
    | GRADES
    | _words("mobile sporty luxury outdoor indoor smart digital casual free ready available")
)
_ADJECTIVE_ENDING = re.compile(r"\w{3}(?:ing|[^e]ed|less|ous|[cinu]al|[rtn]ic)$")
_IRREGULAR = {"shelf": "shelves", "knife": "knives", "scarf": "scarves", "mouse": "mice"}
_SINGULARS = {many: one for one, many in _IRREGULAR.items()}
_FOREIGN = re.compile(
    r"\b(?:mit|für|und|aus|avec|pour|et|de|con|para|di|com|met|voor|preis|prix|precio|prezzo|preço"
    r"|prijs|pris|cena|marke|marque|marca|nom|nombre|titel|bezeichnung|kategorie|catégorie)\b"
)
_ENGLISH = re.compile(r"\b(?:with|for|and|of|the|price|brand|title|category)\b")


def is_english(headers: Sequence[str], texts: Sequence[str]) -> bool:
    """Whether English plurals suit a table, by its small words. With none, they do."""
    text = " ".join([*headers, *texts]).lower().replace("_", " ")
    return len(_FOREIGN.findall(text)) <= len(_ENGLISH.findall(text))


def is_adjective(word: str) -> bool:
    """Whether a word needs a noun after it."""
    word = word.lower().rpartition(" ")[2]
    return word in _ADJECTIVES or (word not in _UNCOUNTED and bool(_ADJECTIVE_ENDING.search(word)))


def is_plural(word: str) -> bool:
    return bool(re.search(r"[a-z]{2}[^sui\W\d]s$", word.lower())) or word.lower() in _SINGULARS


def singular(word: str) -> str:
    """A lower-case word without its plural ending."""
    if not is_plural(word) or word in ("series", "lens"):
        return word
    if word in _SINGULARS:
        return _SINGULARS[word]
    if word.endswith("ies") and not word.endswith(("oodies", "ookies", "oothies", "ovies")):
        return word[:-3] + "y" if len(word) > 4 else word[:-1]
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes")) else word[:-1]


def plural(phrase: str) -> str:
    """A noun phrase in the plural. What cannot be counted, or is no English word, stays."""
    head, of, rest = phrase.partition(" of ")
    last = re.split(r"[ /-]", head)[-1]
    word = last.lower()
    if not (word.isascii() and word.isalpha()) or len(word) < 2 or "&" in head:
        return phrase
    if is_plural(word) or word in _UNCOUNTED or word.endswith(("wear", "ware")):
        return phrase
    if word in _IRREGULAR:
        many = last[0] + _IRREGULAR[word][1:]
    elif re.search(r"[^aeiou]y$", last):
        many = last[:-1] + "ies"
    else:
        many = last + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
    return head.removesuffix(last) + many + of + rest


def listed(items: Sequence[str], last: str = "and") -> str:
    """`a`, `a and b`, or `a, b and c`."""
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalised(text: str) -> str:
    """With a capital first, unless the first word has its own, as `iPhone` does."""
    first = text.split(" ", 1)[0]
    return text[:1].upper() + text[1:] if first == first.lower() else text
