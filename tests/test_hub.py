import json
import re

import pyarrow
import pytest
import torch
from datasets import ClassLabel, Dataset, List
from helpers import MODEL_RECIPES, TOY, needs_english, python
from hub_server import Repository

from modeling_wordgraph import InputError, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.corpus.reading import Corpus

STRANGER = """
import importlib.util, json, sys, torch
from transformers import AutoModel, AutoTokenizer
assert importlib.util.find_spec("modeling_wordgraph") is None
for name in sys.argv[1:]:
    model = AutoModel.from_pretrained(name, trust_remote_code=True)
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=True)
    torch.manual_seed(3)
    print(json.dumps(tokenizer.batch_decode(model.generate(num_return_sequences=6), skip_special_tokens=True)))
    model.save_pretrained("again")
model.push_to_hub("team/strangers")
"""


def seeded_texts(folder):
    model, tokenizer = load(folder)
    torch.manual_seed(3)
    return tokenizer.batch_decode(model.generate(num_return_sequences=6), skip_special_tokens=True)


def test_pushed_models_write_the_same_sentences_without_this_package(cli, hub, trained, tmp_path):
    folders = {f"team/{name}": trained(name) for name in MODEL_RECIPES} | {"team/bundled": "wordgraph-imdb"}
    for repo_id, folder in folders.items():
        assert cli("push", folder, repo_id).out.strip() == f"{hub.url}/{repo_id}"
    for part in load(trained("wordgraph")):
        part.push_to_hub("team/by-method")
    folders["team/by-method"] = trained("wordgraph")

    written = python("-c", STRANGER, *folders, path=[], cwd=tmp_path).splitlines()
    assert list(map(json.loads, written)) == list(map(seeded_texts, folders.values()))
    assert (tmp_path / "again/modeling_wordgraph__models__wordgraph__modeling.py").exists()
    assert all(hub.repositories[repo_id].private for repo_id in folders)
    assert hub.repositories["team/strangers"].private
    assert b'name = "team/strangers"' in hub.repositories["team/strangers"].files["README.md"]
    assert cli("generate", "team/wordgraph", "-n", 6, "--seed", 3).out.splitlines() == seeded_texts(
        trained("wordgraph")
    )
    snippet = re.search(
        r"```python\n(.*?)```", hub.repositories["team/bundled"].files["README.md"].decode(), re.DOTALL
    )[1]
    assert "team/bundled" in snippet
    assert python("-c", snippet, path=[], cwd=tmp_path).startswith("[")


def test_push_uploads_only_the_models_files_and_says_which(cli, hub, trained, tmp_path):
    folder = trained("lstm")
    for file in folder.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    for stray in ("corpus.conllu", "training-state.safetensors", "secrets.py", ".env"):
        (tmp_path / stray).write_text("private")
    result = cli("push", tmp_path, "team/open", "--public")
    repository = hub.repositories["team/open"]
    assert set(repository.files) == {file.name for file in folder.iterdir()}
    assert not repository.private
    assert all(name in result.err for name in repository.files)
    assert cli("push", tmp_path, "team/open").refused("is public", "--public")


def test_the_command_line_never_runs_a_repositorys_code(cli, hub, trained, tmp_path):
    files = {file.name: file.read_bytes() for file in trained("wordgraph").iterdir()}
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    files = {name: trap if name.endswith(".py") else data for name, data in files.items()}
    hub.repositories["team/trapped"] = Repository(files=files | {"custom_generate/generate.py": trap})
    assert cli("generate", "team/trapped").status == 0
    assert not (tmp_path / "ran").exists()
    assert cli("generate", "team/absent").refused("team/absent", "wordgraph-imdb")


def publish(hub, tmp_path, name, table):
    table.to_parquet(tmp_path / "train.parquet")
    hub.repositories[f"datasets/{name}"] = Repository(
        files={"train.parquet": (tmp_path / "train.parquet").read_bytes()}
    )


def test_a_dataset_of_conllu_files_trains(cli, hub, tmp_path):
    hub.repositories["datasets/team/toy"] = Repository(files={"toy-train.conllu": TOY.read_bytes()})
    assert list(Corpus("team/toy").sentences()) == list(read_conllu(TOY))
    assert cli("train", "--train", "team/toy", "--output", tmp_path, "--recipe", "lstm", "--max-steps", 1).status == 0
    with pytest.raises(InputError, match="no split 'test'"):
        Corpus("team/toy::test")
    with pytest.raises(InputError, match="team/none: no such file or folder, and no such dataset"):
        Corpus("team/none")


@pytest.mark.parametrize("layout", ["older", "newer"])
def test_a_dataset_in_the_universal_dependencies_layout(hub, tmp_path, layout):
    row = {
        "tokens": ["de", "le", "pain", "!"],
        "upos": ["ADP", "DET", "NOUN", "PUNCT"],
        "head": ["3", "3", "0", "3"],
        "deprel": ["case", "det", "root", "punct"],
    }
    if layout == "older":
        row |= {"misc": ["None", "None", "{'SpaceAfter': 'No'}", "None"]}
        row = {name: [{"tokens": "du", "upos": "_"}.get(name, "None"), *cells] for name, cells in row.items()}
    else:
        row |= {"misc": [None, None, "SpaceAfter=No", None], "mwt": [{"id": "1-2", "form": "du", "misc": None}]}
    tags = List(ClassLabel(names=["_", "NOUN", "PUNCT", "ADP", "DET"]))
    publish(hub, tmp_path, f"team/{layout}", Dataset.from_list([row]).cast_column("upos", tags))
    [sentence] = Corpus(f"team/{layout}").sentences()
    assert (sentence.text, sentence.upos, sentence.heads) == ("du pain!", ["ADP", "DET", "NOUN", "PUNCT"], [3, 3, 0, 3])


@needs_english
def test_a_dataset_of_text_is_parsed_with_the_names_of_its_labels(cli, hub, tmp_path):
    table = Dataset(pyarrow.table({"text": ["It was fine."], "label": [1]})).cast_column(
        "label", ClassLabel(names=["neg", "pos"])
    )
    publish(hub, tmp_path, "team/reviews", table)
    assert "# label = pos\n# text = It was fine.\n" in cli("prepare", "team/reviews").out
