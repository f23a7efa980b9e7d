"""The tokenizer of every model in this package: whole words, and how the corpus writes them."""

import hashlib
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from transformers import AddedToken, PreTrainedTokenizer

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.hub.pushing import PushMixin
from modeling_wordgraph.hub.remote_code import save_code
from modeling_wordgraph.syntax.sentence import EMPTY, Multiword, Sentence
from modeling_wordgraph.text.dictionary import Analysis, Dictionary, analyses_of
from modeling_wordgraph.text.identifiers import REDACTED, identifier_places, identifier_spans
from modeling_wordgraph.text.segmentation import Segmenter
from modeling_wordgraph.text.spelling import OPENING_QUOTES, START, Spelling, first_word, replacements

PAD, UNKNOWN = 0, 1
SPECIAL_TOKENS = ("<pad>", "<unk>")
VERBATIM = 2**52  # the ids of `verbatim_id` start here, and stay small enough for any reader of JSON
AGREEING = 3  # words that may show the gender of an article before them
_PRIVATE: dict[int, str] = {}  # shared by all tokenizers, so that a model can write new words without holding one


def private_id(token: str) -> int:
    """An id for a token of no vocabulary. It is a hash, so threads need no lock, and only decoding knows it."""
    index = VERBATIM + int.from_bytes(hashlib.sha256(token.encode(errors="surrogatepass")).digest()) % VERBATIM
    _PRIVATE[index] = token
    return index


class Entry(NamedTuple):
    """What decoding needs to know of an id."""

    token: str
    form: str
    word: str  # the form in lower case
    key: str  # the word, unless it must not contract


class WordGraphTokenizer(PushMixin, PreTrainedTokenizer):
    """Maps words to ids, and ids to text that is spaced, contracted and capitalised.

    A token is a word in its usual mid-sentence casing, so "will" and "Will" are two tokens and "The" is none.
    A word that is spelled by its tag has further tokens, named with that tag. One tab comes before the tag if the
    word never contracts (French "de le voir"), and two if it alternates differently ("c'est" but "cet enjeu").

    `vocabulary` has the layout of the file `vocabulary.json`:
      tokens            every learned token, by id
      tag_set           "upos" or "xpos": the column that a model's tags come from
      readings          [id, lemma, upos, xpos, feats, count], by word and tag, most frequent first
      spelling          the fields of `Spelling`
      keep_identifiers  false if e-mail addresses, phone numbers and the like are read as unknown words
      added_tokens      the fields of each `AddedToken`, if `add_tokens` was called
    """

    vocab_files_names = {"vocab_file": "vocabulary.json"}  # noqa: RUF012
    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012

    def __init__(self, vocab_file: str | None = None, vocabulary: dict[str, Any] | None = None, **kwargs: Any) -> None:
        if vocabulary is None:
            if vocab_file is None:
                raise OSError("the tokenizer's vocabulary.json is missing")
            vocabulary = json.loads(Path(vocab_file).read_text(encoding="utf-8"))
        self.tag_set: str = vocabulary["tag_set"]
        self.readings: list[list[Any]] = vocabulary["readings"]
        self.spelling = Spelling.from_dict(vocabulary["spelling"])
        self.keep_identifiers: bool = vocabulary.get("keep_identifiers", True)
        self._learned: list[str] = list(vocabulary["tokens"])
        self._entries = dict(enumerate(map(self._entry, self._learned)))  # and those of `verbatim_id`
        # Added tokens follow the learned ones in these three.
        self.tokens = list(self._learned)
        self.forms = [entry.form for entry in self._entries.values()]
        self._ids = {token: index for index, token in enumerate(self.tokens)}
        # The key's tag is None for the most frequent reading of a word, whatever its tag.
        self._word_ids: dict[tuple[str, str | None], int] = {}
        self._columns: dict[tuple[int, str | None], tuple[str, ...]] = {}
        self._analysed: dict[tuple[int, Analysis], tuple[str, ...]] = {}
        for index, lemma, upos, xpos, feats, *_ in self.readings:
            columns = unicodedata.normalize("NFC", lemma), upos, xpos, feats
            for tag in (upos if self.tag_set == "upos" else xpos, None):
                self._word_ids.setdefault((self._entries[index].word, tag), index)
                self._columns.setdefault((index, tag), columns)
        if kwargs.setdefault("vocabulary_digest", self.digest) != self.digest:
            raise InputError("vocabulary.json is not the one that tokenizer_config.json was saved with")
        super().__init__(**{"pad_token": SPECIAL_TOKENS[PAD], "unk_token": SPECIAL_TOKENS[UNKNOWN], **kwargs})
        self.add_tokens([AddedToken(**fields) for fields in vocabulary.get("added_tokens", ())])

    @property
    def vocabulary(self) -> dict[str, Any]:
        added = [token.__getstate__() for index, token in self.added_tokens_decoder.items() if index > UNKNOWN]
        return {
            "tokens": self._learned,
            "tag_set": self.tag_set,
            "readings": self.readings,
            "spelling": asdict(self.spelling),
            "keep_identifiers": self.keep_identifiers,
        } | ({"added_tokens": added} if added else {})

    @cached_property
    def dictionary(self) -> Dictionary:
        return Dictionary(self.readings, self.tag_set)

    @cached_property
    def last_read_id(self) -> int:
        """The last id that the corpus had. Format 1 saved keywords after it."""
        return max((index for index, *_ in self.readings), default=UNKNOWN)

    @cached_property
    def digest(self) -> str:
        """Identifies the learned words and their ids. A model keeps it, and so knows its own tokenizer."""
        return hashlib.sha256(json.dumps(self._learned).encode()).hexdigest()[:16]

    # From words to ids.

    def word_id(self, form: str, tag: str | None = None) -> int:
        """The id of a word as the corpus has it under that tag, in whatever casing it comes."""
        if form in self._added_tokens_encoder and form not in SPECIAL_TOKENS:
            return self._added_tokens_encoder[form]
        word = self.spelling.casing.lower(unicodedata.normalize("NFC", form))
        index = self._word_ids.get((word, tag)) or self._word_ids.get((word, None))
        if not index and form.isupper():  # "STRASSE" is "Straße"
            index = self._folded_ids.get(self.spelling.casing.folded(word))
        return index or UNKNOWN

    def word_ids(self, sentence: Sentence) -> list[int]:
        """The ids that a model learns and scores a sentence by.

        Every piece of an identifier is unknown, or a model would learn a phone number made of common numbers by heart.
        """
        tags = getattr(sentence, self.tag_set)
        ids = list(map(self.word_id, sentence.tokens, tags, strict=True))
        for place in () if self.keep_identifiers else identifier_places(sentence):
            ids[place] = self._word_ids.get((REDACTED, tags[place]), UNKNOWN)
        return ids

    def word_analyses(self, sentence: Sentence, ids: Sequence[int]) -> list[Analysis]:
        """The analyses that go with `word_ids`. One that the corpus lacks for its word gives way to the closest."""
        return list(map(self.dictionary.closest, ids, analyses_of(sentence), strict=True))

    def verbatim_id(self, form: str) -> int:
        """An id that decodes to exactly `form`.

        If the vocabulary has none, the id is a hash of the form, far above those of any model. Only decoding knows
        it, so the tokenizer encodes and saves as before, and threads need no lock.
        """
        form = unicodedata.normalize("NFC", form)
        # A token of its own also keeps a word from being respelled, or taken for padding.
        respelled = (
            form in self.spelling.alternations
            or self.spelling.casing.lower(form) in self.spelling.respelled_parts
            or form in SPECIAL_TOKENS
        )
        token = form + "\t" * respelled
        if token in self._ids:
            return self._ids[token]
        index = private_id(token)
        self._entries[index] = self._entry(token)
        return index

    # From ids to text.

    def sentence(
        self, ids: Sequence[int], tags: Sequence[str] | None = None, analyses: Sequence[Analysis | None] | None = None
    ) -> Sentence:
        """Spells words out, and fills in the columns for each word's analysis, or else the commonest for its tag.

        The text depends on the ids alone. A word that changes form keeps its analysis, unless the new form says more.
        """
        if not (ids := list(map(int, ids))):
            return Sentence(tokens=[], lemmas=[], upos=[], xpos=[], feats=[], spaces=[])
        entries = self._look_up(ids)
        if self.spelling.alternations:
            self._alternate(ids, entries)
        _, written, words, keys = zip(*entries, strict=True)
        spaces, multiwords = self.spelling.write(forms := list(written), words, keys)
        columns = [self._columns.get(key) or self._other_columns(*key) for key in zip_longest(ids, tags or ())]
        for place, analysis in enumerate(analyses or ()):
            if analysis and analysis != columns[place][1:]:
                columns[place] = self._analysed_columns(ids[place], analysis)
        lemmas, upos, xpos, feats = map(list, zip(*columns, strict=True))
        return Sentence(
            tokens=forms, lemmas=lemmas, upos=upos, xpos=xpos, feats=feats, spaces=spaces, multiwords=multiwords
        )

    def alternates(self, index: int) -> bool:
        return self._entries[index].token in self.spelling.alternations

    def changes_before(self, index: int, following: int) -> bool:
        """Whether a word takes another form before the next, as "le" does before "ami"."""
        alternation = self.spelling.alternations.get(self._entries[index].token, {})
        return bool(replacements(alternation, self._entries[following].word))

    def _look_up(self, ids: list[int]) -> list[Entry]:
        try:
            return list(map(self._entries.__getitem__, ids))
        except KeyError:
            for index in set(ids) - self._entries.keys():
                if index not in _PRIVATE:
                    raise InputError(f"no token has the id {index}; decode in the process that generated it") from None
                self._entries[index] = self._entry(_PRIVATE[index])
            return self._look_up(ids)

    def _alternate(self, ids: list[int], entries: list[Entry]) -> None:
        """Puts each word in the form that the next one calls for. Of "le" and "la", the next words' features decide."""

        def features(index: int) -> set[str]:
            return set(self._columns.get((index, None), (EMPTY,))[-1].split("|"))

        alternations = self.spelling.alternations
        for place in reversed([place for place, entry in enumerate(entries) if entry.token in alternations]):
            after = place + 1
            if after + 1 < len(ids) and entries[after].word in OPENING_QUOTES:
                after += 1
            following = entries[after].word if after < len(ids) else "."
            if tokens := replacements(alternations[entries[place].token], following):
                wanted = list(map(features, ids[after : after + AGREEING])) if len(tokens) > 1 else []
                candidates = map(self._ids.__getitem__, tokens)
                ids[place] = max(candidates, key=lambda index: [len(features(index) & each) for each in wanted])
                entries[place] = self._entries[ids[place]]

    def _analysed_columns(self, index: int, analysis: Analysis) -> tuple[str, ...]:
        if (index, analysis) not in self._analysed:
            tag = self.dictionary.tag(analysis)
            word = index if index < VERBATIM else self.word_id(self._entries[index].form, tag)
            lemmas = {each.analysis: each.lemma for each in reversed(self.dictionary.of_word(word, tag))}
            own = analysis.closest(reversed(lemmas))
            says_more = own.includes(analysis) or own.contradicts(analysis)
            self._analysed[index, analysis] = lemmas.get(own, EMPTY), *(own if says_more else analysis)
        return self._analysed[index, analysis]

    def _other_columns(self, index: int, tag: str | None) -> tuple[str, ...]:
        """Those of the corpus's word with this form and tag, if the id is a private one, and else just the tag."""
        if index >= VERBATIM and (columns := self._columns.get((self.word_id(self._entries[index].form, tag), tag))):
            return columns
        return (EMPTY, tag or EMPTY, EMPTY, EMPTY) if self.tag_set == "upos" else (EMPTY, EMPTY, tag or EMPTY, EMPTY)

    def _entry(self, token: str) -> Entry:
        key = unicodedata.normalize("NFC", token).partition("\t\t")[0] or token
        form, lower = key.partition("\t")[0] or token, self.spelling.casing.lower
        return Entry(token, form, lower(form), lower(key))

    # From text to words. These tables are built on first use, since generating needs none of them.

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter(dict.fromkeys(word for word, _ in self._word_ids), self.spelling)

    @cached_property
    def _folded_ids(self) -> dict[str, int]:
        folded = self.spelling.casing.folded
        return {folded(word): index for (word, tag), index in reversed(self._word_ids.items()) if tag is None}

    @cached_property
    def _homographs(self) -> dict[str, list[int]]:
        """The ids of each form that has several."""
        return {
            form: [index for index, other in enumerate(self.forms) if other == form]
            for form in {token.partition("\t")[0] for token in self._learned if "\t" in token}
        }

    def words(self, text: str) -> Sentence:
        """Cuts text into words as the corpus would, and keeps their forms, known or not."""
        text = " ".join(unicodedata.normalize("NFC", text).split())
        tokens: list[str] = []
        spaces: list[bool] = []
        multiwords: list[Multiword] = []
        end, before = 0, START
        for written in self._segmenter(text):
            words, end = self._expanded(written, before), text.index(written, end) + len(written)
            if len(words) > 1:
                multiwords.append({"start": len(tokens), "end": len(tokens) + len(words), "form": written})
            tokens += words if len(words) > 1 else [written]
            spaces += [False] * (len(words) - 1) + [text[end : end + 1] in (" ", "")]
            before = self.spelling.casing.lower(words[-1])
        blank = [EMPTY] * len(tokens)
        return Sentence(
            tokens=tokens, lemmas=blank, upos=blank, xpos=blank, feats=blank, spaces=spaces, multiwords=multiwords
        )

    def _expanded(self, written: str, before: str) -> list[str]:
        """The words that a token of running text stands for."""
        word = self.spelling.casing.lower(written)
        if contexts := self.spelling.expansions.get(word):
            parts = contexts.get(before) or contexts[""]
        elif (word, None) not in self._word_ids:
            parts = next((parts for form, *parts in self.spelling.contractions if form == word), [word])
        else:
            return [written]
        if "".join(parts) != word or len(word) != len(written):
            return parts
        ends = list(accumulate(map(len, parts), initial=0))
        return [written[start:end] for start, end in pairwise(ends)]  # with their capitals

    def _as_written(self, before: list[int], index: int, after: list[int]) -> int:
        """Of a form's tokens, the first that these neighbours leave as it is."""
        for other in self._homographs.get(self.forms[index], ()):
            spelled = self.sentence([*before, other, *after])
            if not spelled.multiwords and spelled.tokens[len(before)].lower() == self.forms[index].lower():
                return other
        return index

    # What transformers asks of a tokenizer.

    @property
    def vocab_size(self) -> int:
        return len(self._learned)

    def get_vocab(self) -> dict[str, int]:
        added = {index: token.content for index, token in self._added_tokens_decoder.items()}
        return {token: index for index, token in (dict(enumerate(self.tokens)) | added).items()}

    def _add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        count = super()._add_tokens(new_tokens, special_tokens)
        for index, added in self.added_tokens_decoder.items():
            if index > UNKNOWN:
                self._entries[index] = entry = self._entry(added.content)
                self.tokens[index : index + 1], self.forms[index : index + 1] = [entry.token], [entry.form]
                self._word_ids.setdefault((entry.word, None), index)
        self._ids = self.get_vocab()
        for table in ("_segmenter", "_folded_ids"):
            vars(self).pop(table, None)
        return count

    def tokenize(self, text: str, **kwargs: Any) -> list[str]:  # type: ignore[override]
        """The first capital says nothing about its word. `_tokenize` cannot see to that, as it gets text in parts."""
        if tokens := super().tokenize(text, **kwargs):
            token = tokens[first := first_word(tokens)]
            if self.spelling.casing.is_capitalised(token) and (index := self.word_id(token)) != UNKNOWN:
                tokens[first] = self.tokens[index]
        return tokens

    def _tokenize(self, text: str, **kwargs: Any) -> list[str]:
        text, pieces, start = unicodedata.normalize("NFC", text), [], 0
        for begin, end in () if self.keep_identifiers else sorted(identifier_spans(text)):
            if begin >= start:
                pieces += [*self._segmenter(text[start:begin]), SPECIAL_TOKENS[UNKNOWN]]
            start = max(start, end)
        pieces += self._segmenter(text[start:])

        ids: list[int] = []
        alone, before = [], START  # the places of the words that are written on their own
        for piece in pieces:
            words = self._expanded(piece, before)
            alone += [len(ids)] * (len(words) == 1)
            ids += map(self._convert_token_to_id, words)
            before = self.spelling.casing.lower(words[-1])
        for place in alone:
            ids[place] = self._as_written(ids[max(place - 1, 0) : place], ids[place], ids[place + 1 : place + 2])
        return [self.tokens[index] for index in ids]

    def _convert_token_to_id(self, token: str) -> int:
        return self._ids.get(token) or self.word_id(token)

    def _convert_id_to_token(self, index: int) -> str:
        return self._look_up([index])[0].token

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        ids = [self._ids[token] if token in self._ids else self.verbatim_id(token.rstrip("\t")) for token in tokens]
        return self.sentence(ids).text

    def _decode(self, token_ids: int | list[int], skip_special_tokens: bool = False, *args: Any, **kwargs: Any) -> str:
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        if skip_special_tokens:
            special = {index for index, token in self._added_tokens_decoder.items() if token.special}
            ids = [index for index in ids if index > UNKNOWN and index not in special]
        return self.sentence(ids).text

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_entries": self._entries.copy(),
            "_analysed": {},
        }  # another thread may be adding a keyword

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        """Saves the tokenizer's code too."""
        for key, name in save_code({"AutoTokenizer": type(self)}, save_directory).items():
            self._auto_map = {key: [name, None]}
        return super().save_pretrained(save_directory, *args, **kwargs)

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str]:
        path = Path(save_directory, "-".join(filter(None, (filename_prefix, self.vocab_files_names["vocab_file"]))))
        path.write_text(json.dumps(self.vocabulary, ensure_ascii=False, separators=(",", ":")), encoding="utf-8")
        return (str(path),)
