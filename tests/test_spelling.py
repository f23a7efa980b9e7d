"""Text reads as its corpus does."""

import json
import unicodedata
from pathlib import Path

import pytest
from helpers import SHARED, needs_shared
from tagged_text import ENGLISH, learned, tagged

from modeling_wordgraph import WordGraphTokenizer, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.text.merging import merge_tokenizers
from modeling_wordgraph.text.vocabulary import learn_vocabulary


@pytest.fixture
def learn(tmp_path):
    def tokenizer(*texts, **options):
        path = tmp_path / "corpus.conllu"
        path.write_text("".join(format_conllu(tagged(text), 1) for text in texts * 3), encoding="utf-8")
        learn_vocabulary(Corpus(path).sentences, **options).tokenizer.save_pretrained(tmp_path)
        return WordGraphTokenizer.from_pretrained(tmp_path)

    return tokenizer


def spell(tokenizer, words):
    sentence = tagged(words)
    return tokenizer.decode(list(map(tokenizer.word_id, sentence.tokens, sentence.upos, strict=True)))


def test_english(learn):
    tokenizer = learn(*ENGLISH)
    assert spell(tokenizer, "the cast is bad , but i/PRON do n't say so .") == "The cast is bad, but I don't say so."
    assert spell(tokenizer, "it will/AUX like will/PROPN and ann/PROPN .") == "It will like Will and Ann."
    assert spell(tokenizer, '" the end " is ( sad ) .') == '"The end" is (sad).'
    assert spell(tokenizer, "the well - long end") in ("The well-long end", "The well - long end")
    unseen = tokenizer.sentence(tokenizer.convert_tokens_to_ids(["the", "crew", "'s", "film"]))
    assert unseen.multiwords == [{"start": 1, "end": 3, "form": "crew's"}]


def test_text_encodes_to_the_ids_that_spell_it(learn):
    tokenizer, text = learn(*ENGLISH), "The crew's film is good, but I don't like Ann."
    assert tokenizer.decode(tokenizer(text)["input_ids"]) == text
    assert tokenizer.tokenize("The zebra.") == ["the", "<unk>", "."]


def test_french_contracts_the_article_but_not_the_pronoun(learn):
    tokenizer = learn(
        "Le/DET chat du=de/ADP=le/DET voisin voit l'/DET+ homme+ .",
        "Il essaie de/ADP le/PRON voir au=à/ADP=le/DET parc+ .",
    )
    assert spell(tokenizer, "de/ADP le/DET parc il voit l'/DET homme .") == "Du parc il voit l'homme."
    assert spell(tokenizer, "il essaie de/ADP le/PRON voir") == "Il essaie de le voir"
    written = format_conllu(
        tokenizer.sentence(
            list(map(tokenizer.word_id, ["à", "le", "parc"], ["ADP", "DET", "X"], strict=True)), ["ADP", "DET", "X"]
        ),
        1,
    )
    assert [line.split("\t")[:4] for line in written.splitlines()[2:5]] == [
        ["1-2", "Au", "_", "_"],
        ["1", "À", "à-ADP", "ADP"],
        ["2", "le", "le-DET", "DET"],
    ]


def test_a_form_that_depends_on_the_next_letter_follows_it_unless_it_was_asked_for(tmp_path):
    genders = {"le": "Gender=Masc", "la": "Gender=Fem", "l'": "_", "chat": "Gender=Masc", "case": "Gender=Fem"}
    sentences = [tagged(text) for text in ("le/DET chat", "la/DET case", "l'/DET+ ami", "l'/DET+ étang") * 15]
    for sentence in sentences:
        sentence.lemmas[0], sentence.feats = "le", [genders.get(word, "_") for word in sentence.tokens]
    (tmp_path / "a.conllu").write_text("".join(format_conllu(each, 1) for each in sentences), encoding="utf-8")
    tokenizer = learn_vocabulary(Corpus(tmp_path / "a.conllu").sentences).tokenizer
    assert [spell(tokenizer, words) for words in ("le étang", "l' chat", "l' case")] == [
        "l'étang",
        "le chat",
        "la case",
    ]
    assert tokenizer.decode([tokenizer.verbatim_id("le"), tokenizer.verbatim_id("ami")]) == "le ami"


def test_chinese_has_no_spaces(learn):
    assert spell(learn("我+ 喜欢+ 猫+ 。", "狗+ 看+ 鱼+ 。"), "猫 看 我 喜欢 狗 。") == "猫看我喜欢狗。"


def test_a_lower_case_corpus_stays_so_and_german_nouns_keep_their_capital(learn):
    assert spell(learn("a cat sits", "the dog sits"), "the cat sits") == "the cat sits"
    german = learn("Katzen/NOUN sehen/VERB Hunde/NOUN", "Oft/ADV sehen/VERB Vögel/NOUN")
    assert spell(german, "hunde/NOUN sehen/VERB oft/ADV katzen/NOUN") == "Hunde sehen oft Katzen"


def test_placeholders_in_a_corpus_and_words_past_the_cap_are_unknown(learn):
    tokenizer = learn("a a a b b c <unk> <pad> d/Y", max_words=2)
    assert tokenizer.tokens == ["<pad>", "<unk>", "a", "b", "d"]  # every tag keeps a word
    assert list(map(tokenizer.word_id, ["c", "<pad>"], ["X", "X"], strict=True)) == [tokenizer.unk_token_id] * 2


def test_turkish_keeps_its_two_letters_i_apart():
    tokenizer = learned("İyi bir ılık gün", "Bu iki ıslak kedi", "Irmak ve ilik var", "Bir iyi ırmak")  # noqa: RUF001
    assert [spell(tokenizer, word) for word in ("iki", "ılık", "ilik", "iyi")] == ["İki", "Ilık", "İlik", "İyi"]  # noqa: RUF001
    assert tokenizer.tokenize("İki ILIK İLİK Irmak") == ["iki", "ılık", "ilik", "ırmak"]  # noqa: RUF001


@pytest.mark.parametrize(
    ("corpus", "word", "written"),
    [
        (["It is in İstanbul", "If so"], "in", "In"),
        (["IJs is koud", "Het ijzer roest"], "ijzer", "IJzer"),
        (["IJs is koud", "Het ijzer roest"], "het ijs", "Het ijs"),
        (["Ijedan dan", "Ni ijedna ljubav"], "ijedna", "Ijedna"),
        (["Ova ǆungla"], "ǆungla", "ǅungla"),
        (["Die Straße"], "die STRASSE", "Die Straße"),
        (["Die Maße/NOUN der Masse/NOUN"], "Masse Maße", "Masse Maße"),
        (["Ten µg"], "µg", "µg"),
    ],
)
def test_capitals_are_the_languages_own(corpus, word, written):
    assert spell(learned(*corpus), word) == written


def test_all_that_is_written_is_composed():
    decomposed = unicodedata.normalize("NFD", "Un café élégant ΐ x+ \N{COMBINING ACUTE ACCENT}")
    tokenizer = learned(decomposed, decomposed)
    keyword = tokenizer.verbatim_id(unicodedata.normalize("NFD", "thé"))
    words = [*range(2, len(tokenizer)), keyword, tokenizer.verbatim_id("İki".lower())]
    for ids in ([first, second] for first in words for second in words):
        assert unicodedata.is_normalized("NFC", format_conllu(tokenizer.sentence(ids), 1))
    assert tokenizer.tokenize(decomposed)[1] == tokenizer.tokenize("café")[0] == "café"


def french():
    """Too little to show every word beside every other, and without lemmas."""
    vowels = [f"{vowel}{rest}" for vowel in "aéio" for rest in ("mi", "ge", "le", "tre")]
    consonants = [f"{letter}{rest}" for letter in "bcmp" for rest in ("as", "ont", "ur", "ain")]
    texts = [f"{word} {noun}" for word in ("cet/DET", "l'/DET+") for noun in vowels]
    texts += [f"{word} {noun}" for word in ("ce/DET", "le/DET", "que/SCONJ", "se/PRON") for noun in consonants]
    texts += ["c'/PRON+ est/AUX", "c'/PRON+ était/AUX", "ce/PRON qui", "s'/SCONJ+ il"] * 15
    texts += ["qu'/SCONJ+ il", "qu'/SCONJ+ on", "s'/PRON+ aime", "s'/PRON+ offre", "l'/DET+ homme", "le/DET hibou"]
    texts += ["si/SCONJ elle", "si/SCONJ on", "si/SCONJ un", "si/SCONJ tu", "un enjeu", "un usage", "ils étaient/AUX"]
    return learned(*texts)


@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("ce/DET enjeu", "cet enjeu"),
        ("cet/DET pont", "ce pont"),
        ("ce/PRON est", "c'est"),
        ("ce/PRON étaient", "c'étaient"),
        ("c'/PRON enjeu", "ce enjeu"),
        ("c'/PRON qui", "ce qui"),
        ("que/SCONJ usage", "qu'usage"),
        ("que/SCONJ homme", "qu'homme"),
        ("qu'/SCONJ hibou", "que hibou"),
        ("qu'/SCONJ tu", "que tu"),
        ("qu'/SCONJ", "que"),
        ("si/SCONJ il", "s'il"),
        ("si/SCONJ ami", "si ami"),
        ("s'/SCONJ elle", "si elle"),
        ("s'/PRON cas", "se cas"),
    ],
)
def test_elision_follows_the_tag_and_the_next_sound(words, written):
    tokenizer = french()
    assert spell(tokenizer, words) == written
    assert tokenizer.decode(tokenizer.encode(written)) == written


def test_a_keyword_calls_for_elision_too_even_in_quotes():
    tokenizer = french()
    ids = [tokenizer.word_id("le"), *map(tokenizer.verbatim_id, ["«", "ourson", "»"])]
    assert tokenizer.sentence(ids).tokens == ["l'", "«", "ourson", "»"]


def test_a_vocabulary_of_the_first_format_spells_as_it_did():
    stored = json.loads((Path(__file__).parent / "stored/format-1/lstm/vocabulary.json").read_text(encoding="utf-8"))
    stored["tokens"] += ["le", "l'", "ami", "le\t"]  # the last was a keyword
    stored["spelling"]["glue_after"]["l'"] = 20
    stored["spelling"]["alternations"] = {"le": {"a": ["l'"]}}
    tokenizer = WordGraphTokenizer(vocabulary=stored)
    assert tokenizer.decode(tokenizer.convert_tokens_to_ids(["le", "ami", "le", "."])) == "L'ami le."
    assert tokenizer.verbatim_id("le") == len(tokenizer) - 1


def test_a_merge_keeps_the_parents_ids_and_both_ways_of_spelling():
    parent = french()
    parent.add_tokens(["zèbre"])
    new = learned(*["du=de/ADP=le/DET chat+ !", "ce/PRON dont"] * 3)
    merged = merge_tokenizers(parent, new, len(parent))
    assert merged.tokens[: len(parent)] == parent.tokens
    for word in (("ce", "PRON"), ("ce", "DET"), ("zèbre", "X")):
        assert merged.word_id(*word) == parent.word_id(*word)
    assert spell(merged, "ce/PRON est de/ADP le/DET chat que/SCONJ on aime !") == "c'est du chat qu'on aime!"


def test_a_merge_keeps_a_words_id_when_the_new_corpus_writes_it_in_another_case():
    parent = learned("we like the web/NOUN")
    merged = merge_tokenizers(parent, learned("we like the Web/NOUN"), len(parent))
    assert merged.word_id("Web", "NOUN") == merged.word_id("web") == parent.word_id("web")


def test_a_tiny_corpus_changes_only_the_spacing_that_it_contradicts():
    parent, words = load()[1], "the film is n't ( so ) good , and it 's long !"
    merged = merge_tokenizers(parent, learned(*["Yes+ , (+ so+ ) long !", "Oh+ , no+ ."] * 3), len(parent))
    assert spell(parent, words) == "The film isn't (so) good, and it's long!"
    assert spell(merged, words) == "The film isn't (so) good, and it's long !"


@needs_shared
def test_french_mends_its_own_sentences_with_every_variant_swapped():
    swaps = {"cet": "ce", "la": "l'", ("ce", "DET"): "cet", ("si", "SCONJ"): "s'", ("s'", "SCONJ"): "si"}
    for word in ("le", "de", "que", "ne", "je", "me", "se", "ce", "lorsque", "puisque"):
        swaps |= {word: f"{word[:-1]}'", f"{word[:-1]}'": word}
    tokenizer = learn_vocabulary(lambda: read_conllu(SHARED / "data/sequoia/train.conllu.gz")).tokenizer
    mended = []
    for sentence in read_conllu(SHARED / "data/sequoia/dev.conllu.gz"):
        gold = [word.lower() for word in sentence.tokens]
        swapped = [swaps.get(word) or swaps.get(word[0]) or word[0] for word in zip(gold, sentence.upos, strict=True)]
        ids = [tokenizer.word_id(word, tag) for word, tag in zip(swapped, sentence.upos, strict=True)]
        ids = [index if index > 1 else tokenizer.verbatim_id(word) for index, word in zip(ids, gold, strict=True)]
        for word, wrong, written in zip(gold, swapped, tokenizer.sentence(ids).tokens, strict=True):
            if word != wrong:  # gender is the model's business
                mended.append(written.lower() == word or {written.lower(), word} == {"le", "la"})
    print(f"\nsequoia: {sum(mended)} of {len(mended)} swapped forms mended")
    assert sum(mended) / len(mended) > 0.99
