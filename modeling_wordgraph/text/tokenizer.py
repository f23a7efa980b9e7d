"""The tokenizer of every model in this package: whole words, and how the corpus writes them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizer

from modeling_wordgraph.hub.pushing import PushMixin
from modeling_wordgraph.hub.remote_code import save_code
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence
from modeling_wordgraph.text.spelling import Spelling, first_word, initial

PAD, UNKNOWN = 0, 1
SPECIAL_TOKENS = ("<pad>", "<unk>")


class WordGraphTokenizer(PushMixin, PreTrainedTokenizer):
    """Maps words to ids, and ids to text that is spaced, contracted and capitalised.

    A token is a word in its usual mid-sentence casing, so "will" and "Will" are two tokens and
    "The" is none. A word that contracts under one tag only has a second token, named with a tab
    and the other tag: French "de le" is "du" before a noun, but not before a verb.

    `vocabulary` has the layout of the file `vocabulary.json`:
      tokens    every token, by id
      tag_set   "upos" or "xpos": the column that a model's tags come from
      readings  [id, lemma, upos, xpos, feats] for each word and tag, most frequent first
      spelling  the fields of `Spelling`
    """

    vocab_files_names = {"vocab_file": "vocabulary.json"}  # noqa: RUF012
    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012

    def __init__(self, vocab_file: str | None = None, vocabulary: dict[str, Any] | None = None, **kwargs: Any) -> None:
        if vocabulary is None:
            if vocab_file is None:
                raise OSError("the tokenizer's vocabulary.json is missing")
            vocabulary = json.loads(Path(vocab_file).read_text(encoding="utf-8"))
        self.tokens: list[str] = list(vocabulary["tokens"])
        self.tag_set: str = vocabulary["tag_set"]
        self.readings: list[list[Any]] = vocabulary["readings"]
        self.spelling = Spelling(**vocabulary["spelling"])
        self.forms = [token.partition("\t")[0] for token in self.tokens]
        self._ids = {token: index for index, token in enumerate(self.tokens)}
        # The key's tag is None for the most frequent reading of a word, whatever its tag.
        self._folded_ids: dict[tuple[str, str | None], int] = {}
        self._columns: dict[tuple[int, str | None], tuple[str, ...]] = {}
        for index, lemma, upos, xpos, feats in self.readings:
            for tag in (upos if self.tag_set == "upos" else xpos, None):
                self._folded_ids.setdefault((self.forms[index].lower(), tag), index)
                self._columns.setdefault((index, tag), (lemma, upos, xpos, feats))
        super().__init__(**{"pad_token": SPECIAL_TOKENS[PAD], "unk_token": SPECIAL_TOKENS[UNKNOWN], **kwargs})

    @property
    def vocabulary(self) -> dict[str, Any]:
        spelling = asdict(self.spelling)
        return {"tokens": self.tokens, "tag_set": self.tag_set, "readings": self.readings, "spelling": spelling}

    @property
    def digest(self) -> str:
        """Identifies the words and their ids. A model keeps it, and so knows its own tokenizer."""
        return hashlib.sha256(json.dumps(self.tokens).encode()).hexdigest()[:16]

    def word_id(self, form: str, tag: str | None = None) -> int:
        """The id of a word as the corpus has it under that tag, in whatever casing it comes."""
        return self._folded_ids.get((form.lower(), tag)) or self._folded_ids.get((form.lower(), None), UNKNOWN)

    def verbatim_id(self, form: str) -> int:
        """An id that decodes to exactly `form`. A new word gets a new id, past those of the model."""
        # A token of its own also keeps a word from being respelled, or taken for padding.
        respelled = form in self.spelling.alternations or form.lower() in self.spelling.fused or form in SPECIAL_TOKENS
        token = form + "\t" * respelled
        if self._ids.setdefault(token, len(self.tokens)) == len(self.tokens):
            self.tokens.append(token)
            self.forms.append(form)
            self.total_vocab_size = len(self.tokens)
        return self._ids[token]

    def sentence(self, ids: Sequence[int], tags: Sequence[str] | None = None) -> Sentence:
        """Spells words out, and fills in the columns that the corpus has for each word and tag."""
        ids = self._alternated(ids) if self.spelling.alternations else ids
        forms = [self.forms[index] for index in ids]
        spaces, multiwords = self.spelling.write([self.tokens[index] for index in ids], forms)
        keys = zip_longest(ids, tags or ())
        columns = [self._columns.get(key) or self._bare_columns(key[1]) for key in keys]
        lemmas, upos, xpos, feats = map(list, zip(*columns, strict=True)) if ids else ([], [], [], [])
        return Sentence(forms, lemmas, upos, xpos, feats, spaces, multiwords=multiwords)

    def _alternated(self, ids: Sequence[int]) -> list[int]:
        """Each word in the form that the next one calls for. Of "le" and "la", that word's features decide."""

        def features(index: int) -> set[str]:
            return set(self._columns.get((index, None), (EMPTY,))[-1].split("|"))

        words = list(ids)
        for place in reversed(range(len(words) - 1)):
            following = words[place + 1]
            rules = self.spelling.alternations.get(self.tokens[words[place]])
            if rules and (tokens := rules.get(initial(self.forms[following]))):
                wanted = features(following)
                words[place] = max(
                    (self._ids[token] for token in tokens), key=lambda index: len(features(index) & wanted)
                )
        return words

    def _bare_columns(self, tag: str | None) -> tuple[str, ...]:
        return (EMPTY, tag or EMPTY, EMPTY, EMPTY) if self.tag_set == "upos" else (EMPTY, EMPTY, tag or EMPTY, EMPTY)

    def _split(self, chunk: str) -> list[str]:
        """Cuts text without spaces into known words, where the corpus writes them without spaces."""
        if self._convert_token_to_id(chunk) != UNKNOWN:
            return [chunk]
        for form, *parts in self.spelling.contractions:
            if chunk.lower() == form.lower():
                return parts
        for cut in range(min(len(chunk) - 1, 64), 0, -1):
            pair = chunk[:cut].lower(), chunk[cut:].lower()
            if all((word, None) in self._folded_ids for word in pair) and not self.spelling.spaces(pair)[0]:
                return [chunk[:cut], chunk[cut:]]
        pieces = re.findall(r"\w+(?:['\u2019]\w+)?|\W", chunk)
        return pieces if len(pieces) == 1 else [word for piece in pieces for word in self._split(piece)]

    # What transformers asks of a tokenizer.

    @property
    def vocab_size(self) -> int:
        return len(self.tokens)

    def get_vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def _tokenize(self, text: str, **kwargs: Any) -> list[str]:
        words = [word for chunk in unicodedata.normalize("NFC", text).split() for word in self._split(chunk)]
        if words:  # the first capital says nothing about the word
            first = first_word(words)
            words[first] = self.tokens[self.word_id(words[first])]
        return [self.tokens[self._convert_token_to_id(word)] for word in words]

    def _convert_token_to_id(self, token: str) -> int:
        return self._ids.get(token) or self.word_id(token)

    def _convert_id_to_token(self, index: int) -> str:
        return self.tokens[index]

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return self.sentence([self._ids.get(token, UNKNOWN) for token in tokens]).text

    def _decode(self, token_ids: int | list[int], skip_special_tokens: bool = False, *args: Any, **kwargs: Any) -> str:
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        return self.sentence([index for index in ids if index > UNKNOWN or not skip_special_tokens]).text

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        """Saves the tokenizer's code too."""
        for key, name in save_code({"AutoTokenizer": type(self)}, save_directory).items():
            self._auto_map = {key: [name, None]}
        return super().save_pretrained(save_directory, *args, **kwargs)

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str]:
        path = Path(save_directory, "-".join(filter(None, (filename_prefix, self.vocab_files_names["vocab_file"]))))
        path.write_text(json.dumps(self.vocabulary, ensure_ascii=False, separators=(",", ":")), encoding="utf-8")
        return (str(path),)
