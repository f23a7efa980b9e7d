"""The tokenizer does what users of transformers expect."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import SHARED, needs_shared
from hypothesis import given
from hypothesis import strategies as st
from tagged_text import ENGLISH, learned, tagged
from transformers import AutoTokenizer

from modeling_wordgraph import WordGraphTokenizer, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.text.vocabulary import learn_vocabulary


@pytest.fixture
def tokenizer():
    return learned(*ENGLISH * 3)


def saved(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_generating_in_threads_leaves_the_tokenizer_as_it_was(tmp_path):
    model, tokenizer = load()

    def state():
        return len(tokenizer), tokenizer.digest, tokenizer.encode("so THIN axolotl0"), saved(tokenizer, tmp_path)

    def write(keyword):
        ids = model.generate(tokenizer=tokenizer, keywords=[keyword])
        return tokenizer.batch_decode(ids, skip_special_tokens=True)[0]

    before, keywords = state(), ["THIN", *(f"axolotl{number}" for number in range(7))]
    with ThreadPoolExecutor(4) as pool:
        for keyword, text in zip(keywords, pool.map(write, keywords), strict=True):
            assert keyword in text or text.startswith(keyword.title())
    assert state() == before


def test_a_keywords_id_depends_on_nothing_but_its_form_and_survives_copying(tokenizer):
    other = copy.deepcopy(tokenizer)
    other.verbatim_id("okapi")
    ids = [tokenizer.word_id("the"), tokenizer.verbatim_id("zebra")]
    with pytest.raises(InputError, match="decode in the process that generated"):
        other.decode([ids[1] + 1])
    assert other.decode(ids) == "The zebra"
    assert other.verbatim_id("zebra") == ids[1]
    for each in (tokenizer, copy.deepcopy(tokenizer), pickle.loads(pickle.dumps(tokenizer))):
        assert each.decode(ids) == each.convert_tokens_to_string(each.convert_ids_to_tokens(ids)) == "The zebra"


def test_added_tokens_are_encoded_decoded_and_saved(tokenizer, tmp_path):
    size, digest, keyword = len(tokenizer), tokenizer.digest, tokenizer.verbatim_id("okapi")
    assert tokenizer.tokenize("Zebra") == ["<unk>"]
    assert tokenizer.add_tokens(["zebra", "film"]) + tokenizer.add_tokens("New York") == 2
    assert tokenizer.add_special_tokens({"extra_special_tokens": ["<mark>"]}) == 1
    assert tokenizer.decode([keyword]) == "Okapi"
    tokenizer.save_pretrained(tmp_path)
    reopened = AutoTokenizer.from_pretrained(tmp_path), WordGraphTokenizer(str(tmp_path / "vocabulary.json"))
    for each in (tokenizer, *reopened, WordGraphTokenizer(vocabulary=tokenizer.vocabulary)):
        assert (len(each), each.vocab_size, each.digest) == (size + 3, size, digest)
        assert each.word_id("Zebra", "NOUN") == each.verbatim_id("zebra") == each.get_vocab()["zebra"] == size
        assert each.forms[size:] == ["zebra", "New York", "<mark>"]
        ids = each.encode("Zebra, zebra Will like New York<mark>.")
        assert ids[:3] == [size, each.word_id(","), size]
        assert each.decode(ids, skip_special_tokens=True) == "Zebra, zebra Will like New York."


@pytest.mark.parametrize(
    "corpus",
    [
        ["研究+ 生命+ 的+ 起源+ 。", "研究生+ 喜欢+ iPhone+ 和+ 3.5+ 个+ 生命+ 。"],
        ["私+ は+ 東京+ に+ 住ん+ で+ い+ ます+ 。", "はな+ は+ コーヒー+ です+ 。"],
        ["ฉัน+ ชอบ+ กิน+ ข้าว เขา+ ไม่+ ชอบ", "น้ำ+ นี้+ เย็น"],
        ["मुझे हिंदी पसंद है+ ।"],
        ["Il a 500 amis+ , c'+ est-à-dire (+ etc.+ )+ ."],
        ["He said etc. and U.S. and U.S+ .", "We do+ n't+ , and so+ ..."],
    ],
)
def test_the_training_text_encodes_to_its_own_words(corpus):
    tokenizer = learned(*corpus * 2)
    for sentence in map(tagged, corpus):
        assert tokenizer.encode(sentence.text) == tokenizer.word_ids(sentence)


def test_a_word_may_hold_a_space():
    sentence = tagged("Il a 500 amis")
    sentence.tokens[2] = "500 000"
    tokenizer = learn_vocabulary(lambda: [sentence]).tokenizer
    assert tokenizer.tokenize("Il a  500 000 amis") == ["il", "a", "500 000", "amis"]


def test_an_unknown_word_is_one_token_and_a_long_text_is_cut_like_a_short_one(tokenizer):
    assert tokenizer.tokenize("The theend's 3.14") == ["the", "<unk>", "'s", "<unk>"]
    chinese = learned("我+ 喜欢+ 猫+ 。")
    assert chinese.tokenize("我喜欢鸵鸟。" * 5000) == ["我", "喜欢", "<unk>", "。"] * 5000


def test_french_is_read_as_it_contracts():
    tokenizer = learned(
        *["Il parle des=de/ADP=les/DET chats avec des/DET amis des=de/ADP=les/DET rues"] * 3,
        *["Il essaie de/ADP les/PRON voir"] * 3,
    )
    assert tokenizer.tokenize("chats des amis avec des rues") == ["chats", "de", "les", "amis", "avec", "des", "rues"]
    assert tokenizer.decode(tokenizer.encode("Il essaie de les voir")) == "Il essaie de les voir"


ANY_TEXT = learned(*ENGLISH * 3)


@given(st.text() | st.text("the film's,.İß猫 \t\0\u0301@1"))
def test_any_text_encodes(text):
    ids = ANY_TEXT.encode(text)
    assert bool(ids) == bool(text.split())
    assert all(index < len(ANY_TEXT) for index in ids)


@needs_shared
@pytest.mark.parametrize("name", ["ewt", "sequoia"])
def test_a_treebanks_text_encodes_to_its_own_words(name):
    sentences = list(read_conllu(SHARED / "data" / name / "train.conllu.gz"))
    tokenizer = learn_vocabulary(lambda: sentences).tokenizer

    def words(ids):
        return [tokenizer.forms[index].lower() for index in ids]

    same = sum(words(tokenizer.encode(each.text)) == words(tokenizer.word_ids(each)) for each in sentences)
    print(f"\n{name}: {same} of {len(sentences)} sentences encode to their own words")
    assert same / len(sentences) > 0.98
