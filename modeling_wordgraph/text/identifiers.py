"""Finds what may identify a person or open an account: addresses, phone and card numbers, handles and keys.

The search runs over running text, so it does not matter how a tokeniser has cut an identifier up. It goes by shape
alone, and in doubt takes a string for an identifier: that only costs a model one sighting of a word.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from modeling_wordgraph.syntax.sentence import Sentence

REDACTED = "[redacted]"  # the word of a tag that has nothing but identifiers

# Not `\w` or `\S`, which would run on into the Chinese or Thai text around an identifier.
LETTER = r"0-9A-Za-z_\u00c0-\u052f"
NAME = rf"(?<![{LETTER}.%+'/-])[{LETTER}.%+'/-]++"
PATH = r"(?:[!#-;=?-~\u00c0-\u052f]*[/=" + LETTER + "])?"  # without the punctuation that follows it
DOMAINS = (
    "(?i:com|org|net|edu|gov)|mil|info|biz|app|dev|xyz|shop|site|online|tech|blog|cloud|onion|example|ai|ar|at|au|be|"
    "br|ca|ch|cn|co|cz|de|dk|es|eu|fi|fr|gr|hk|hu|id|ie|il|in|io|ir|it|jp|kr|ly|me|mx|nl|no|nz|pl|pt|ro|ru|se|sg|th|"
    "tr|tv|tw|ua|uk|us|vn|za"
)
ADDRESS = re.compile(
    rf"""
      {NAME} [ ]@[ ] [{LETTER}-]+ (?:[ ]?\.[ ]?(?:[{LETTER}-]+[ ]?\.[ ]?){{0,3}}(?:{DOMAINS})\b)  # ann @ mail . org
    | (?:{NAME})? @ [{LETTER}]+ (?:[.@-][{LETTER}]+)*                            # e-mail address, handle
    | (?<![A-Za-z]) (?:[A-Za-z]{{2,12}}[ ]?:[ ]?//[ ]?|(?i:www)\.|mailto:) {PATH}  # URL
    | (?<![{LETTER}.-]) (?:[{LETTER}-]++\.)+ (?:(?:{DOMAINS})(?![{LETTER}])|[a-z]{{2,}}(?=/[{LETTER}])) (?:[/?:]{PATH})?
    | (?<![{LETTER}.-]) (?:[{LETTER}-]++[ ]\.[ ]){{1,4}} (?:com|org|net|edu|gov) \b  # www . mail . org
    | (?<![{LETTER}]) [{LETTER}]++ \? [{LETTER}]++ = {PATH}                        # a query, cut off its URL
    | \b [xX]\d-\d{{4}} \b                                                       # a phone extension
    | (?<![{LETTER}]) [A-Z]{{2}}\d\d (?:[ ]?[A-Z\d]{{4}}){{2,7}} (?:[ ]?[A-Z\d]{{1,3}})? (?![{LETTER}])  # IBAN
    | (?<![\d.]) (?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){{3}} (?:[1-9]\d{{0,2}}|0) (?!\.?\d) (?::\d+)?  # IPv4
    | (?<![{LETTER}:]) (?i:(?:[\da-f]{{1,4}}:){{3,7}}|(?:[\da-f]{{1,4}}:){{1,6}}:(?:[\da-f]{{1,4}}:){{0,5}})
      (?i:[\da-f]{{1,4}}) (?![{LETTER}])                                         # IPv6, MAC address
    """,
    re.VERBOSE,
)

GAP = r"[ ()./\u2010-\u2014-]{1,3}"
DIGITS = re.compile(rf"(?<!\d)(?<!\d[,:])\+?\(?\d++(?:{GAP}\d++(?!:\d))*")
MIN_DIGITS = 7  # a phone number without its area code
YEAR, DAY = r"(?:1\d|20)\d\d", r"(?:[0-2]?\d|3[01])"
DATE = rf"""(?:
      {DAY}[ ]?[ ./-][ ]?{DAY}[ ]?[ ./-][ ]?{YEAR} | {YEAR}[ ]?[./-][ ]?{DAY}[ ]?[./-][ ]?{DAY}
    | {DAY}[./-]{DAY}[./-]\d\d | (?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d | {YEAR}
)"""
QUANTITY = r"""(?:
      (?!\d{3}\.\d{4}\b) (?:0|[1-9]\d{0,8})\.\d+           # a decimal, but not 555.0142
    | [1-9]\d?(?:[ .]\d{3}){1,2} | [1-9](?:[ .]\d{3}){3}   # in thousands, but not 612 345 678
    | [1-9]\d{0,2}(?:[ .]\d{3}){0,2}[ .]000 | [1-9]\d{0,2}00+ | [1-9]\d?0 | \d\d?  # round or small
)"""
TO = r"(?:[ ]?[(/\u2010-\u2014-][ ]?|[ ])"
ORDINARY = re.compile(
    rf"""\(?(?:
          {DATE} (?:{TO}{DATE})* (?:{TO}\d\d?){{0,2}} | \d\d?{TO}{DATE}
        | (?:{DATE}[ ])? {QUANTITY} (?:{TO}{QUANTITY})?
    )""",
    re.VERBOSE,
)
CURRENCY = re.compile(r"[$¢£¥₹₽₺₩€元円]|\b(?:USD|EUR|GBP|CHF|euros?|dollars?|francs?)\b")
AMOUNT = re.compile(r"[1-9]\d{0,2}(?:[ .]?\d{3}){0,3}(?:\.\d\d?)?")

CODE = re.compile(r"[A-Za-z\d_+/=-]{6,}", re.ASCII)
SERIAL = re.compile(r"[A-Za-z][_-]?\d{5,}+(?<!000)|\d{6}(?<!000)[A-Za-z]|\b[a-z]{2,6}_(?:[a-z]+_)?[A-Za-z\d]{20}")
SWITCH = re.compile(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})")
UNBROKEN = re.compile(r"(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20}")

# Most sentences have none of these, and need no closer look.
HINT = re.compile(r"[\d@_=/]|[.:][^ ]|[a-z][A-Z]|\. (?:com|org|net|edu|gov)")


def identifier_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each identifier. Spans may overlap, and come in no order."""
    if HINT.search(text):
        yield from (match.span() for match in ADDRESS.finditer(text))
        yield from (match.span() for match in DIGITS.finditer(text) if _is_phone_or_account(match))
        yield from (match.span() for match in CODE.finditer(text) if _is_key(match[0]))


def is_identifier(word: str) -> bool:
    return any(identifier_spans(unicodedata.normalize("NFKC", word)))


def identifier_places(sentence: Sentence) -> set[int]:
    """The places of the words that are an identifier, or a piece of one."""
    written = [word + " " if space else word for word, space in zip(sentence.tokens, sentence.spaces, strict=True)]
    if not unicodedata.is_normalized("NFKC", text := "".join(written)):  # full-width signs, no-break spaces
        written = [unicodedata.normalize("NFKC", word) for word in written]
        text = "".join(written)
    if not (spans := list(identifier_spans(text))):
        return set()
    starts = list(accumulate(map(len, written), initial=0))
    return {place for start, end in spans for place in range(bisect_right(starts, start) - 1, bisect_left(starts, end))}


def _is_phone_or_account(match: re.Match[str]) -> bool:
    """Whether a long run of digits is neither a date, nor a range, nor a price, nor a number as people write them."""
    number, (start, end) = match[0], match.span()
    if sum(map(str.isdigit, number)) < MIN_DIGITS or ORDINARY.fullmatch(number):
        return False
    around = f"{match.string[max(start - 4, 0) : start]} {match.string[end : end + 11]}"
    return not (AMOUNT.fullmatch(number) and CURRENCY.search(around))


def _is_key(code: str) -> bool:
    """Whether letters and digits mix as in a serial number, a hash or an access token."""
    return bool(SERIAL.search(code) or UNBROKEN.search(code)) or (len(code) >= 12 and len(SWITCH.findall(code)) > 3)
