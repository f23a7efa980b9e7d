"""When two sentences are the same one: for `--unique`, `--exclude`, copy rates and cards alike."""

import hashlib
import unicodedata

from modeling_wordgraph.syntax.sentence import Sentence

# Each kind of quotation mark counts as an apostrophe, and each kind of dash as a hyphen.
PLAIN = str.maketrans(
    dict.fromkeys('"`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb', "'") | dict.fromkeys("\u2010\u2013\u2014", "-")
)


def fingerprints(sentence: Sentence | str) -> set[int]:
    """Two sentences are the same if they share a fingerprint.

    Case, spaces, the style of quotes and dashes, and Unicode composition make no difference. A `Sentence` matches by
    its text and by its words, which differ where the text contracts them.
    """
    forms = {sentence} if isinstance(sentence, str) else {sentence.text, " ".join(sentence.tokens)}
    return set(map(_fingerprint, forms))


def _fingerprint(text: str) -> int:
    folded = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    # Tokenisers write a double quote as two single ones, and the dot of a Turkish capital I outlives case folding.
    plain = folded.translate(PLAIN).replace("''", "'").replace("i\u0307", "i").replace("\u0131", "i")
    return int.from_bytes(hashlib.blake2b(plain.encode(errors="replace"), digest_size=8).digest())
