"""Capitals. Unicode's rules serve most languages; a corpus shows where its own depart from them."""

import unicodedata
from collections.abc import Collection, Mapping

DOTLESS_I, DOTTED_I = "\N{LATIN SMALL LETTER DOTLESS I}", "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"


class Casing:
    """`capitals` maps the first letters of a word to their capitals, where Unicode's are not the language's."""

    def __init__(self, capitals: Mapping[str, str]) -> None:
        self.capitals = capitals
        self.lower = _turkic_lower if capitals.get("i") == DOTTED_I else str.lower

    def folded(self, form: str) -> str:
        """Coarser than `lower`: it also drops what capitals cannot show, such as "ß" against "ss"."""
        return self.lower(form).casefold()

    def capitalised(self, form: str) -> str:
        if not form.islower() or form[0] == "\N{MICRO SIGN}":  # "iPhone" stays, and a microgram is no megagram
            return form
        size = 2 if form[:2] in self.capitals else 1
        return unicodedata.normalize("NFC", (self.capitals.get(form[:size]) or form[0].title()) + form[size:])

    def is_capitalised(self, form: str) -> bool:
        """Whether a form may owe its capitals to opening a sentence, as "The" may and "US" does not."""
        return form == self.capitalised(self.lower(form))


def learn_capitals(forms: Collection[str]) -> dict[str, str]:
    """Each distinct form votes, so a few foreign names change nothing."""
    capitals = {}
    turkic = sum(DOTLESS_I in form or DOTTED_I in form for form in forms)
    if turkic > max(len(forms) / 50, sum(form[0] == "I" and DOTLESS_I not in form for form in forms)):
        capitals["i"] = DOTTED_I
    # Dutch capitalises both letters of "ij". Other digraphs, such as Croatian "lj", take one capital.
    openings = [form[:2] for form in forms if form[2:].islower()]
    if openings.count("IJ") > openings.count("Ij"):
        capitals["ij"] = "IJ"
    return capitals


def _turkic_lower(form: str) -> str:
    return form.replace("I", DOTLESS_I).replace(DOTTED_I, "i").lower()
