"""Reading a dataset when the Hub is out of reach or says no."""

from pathlib import Path

import pytest
from helpers import conllu, python
from hub_server import Repository

from modeling_wordgraph.corpus.reading import Corpus

FILES = {"trees": {"train.conllu": conllu("Yes/X/0/root").encode()}, "rows": {"train.jsonl": b'{"text": "Yes"}\n'}}


def publish(hub, name, kind="rows", **options):
    hub.repositories[f"datasets/{name}"] = Repository(files=FILES[kind], **options)
    return name


def test_a_dataset_that_was_read_once_is_read_offline(hub):
    names = [publish(hub, f"offline/{kind}", kind) for kind in FILES]
    online = Corpus(*names).sources
    script = f"""
from modeling_wordgraph import InputError
from modeling_wordgraph.corpus.reading import Corpus
print(*(each.text or each.block.sentence.text for each in Corpus(*{names}).documents()))
for name in ("offline/rows::test", "offline/other"):
    try:
        Corpus(name)
    except InputError as error:
        print(error)
"""
    read, split, other = python("-c", script, HF_HUB_OFFLINE="1").splitlines()
    assert read.split() == ["Yes"] * len(online)
    assert "no split 'test'" in split
    assert "the Hub cannot be reached" in other


@pytest.mark.parametrize("outage", [503, "hang up"])
def test_an_unreachable_hub_gets_one_line(cli, hub, monkeypatch, outage):
    monkeypatch.setattr(hub, "outage", outage)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    assert cli("prepare", publish(hub, "down/rows")).refused("down/rows", "the Hub cannot be reached")


def test_a_gated_dataset_gets_one_line(cli, hub):
    assert cli("prepare", publish(hub, "locked/rows", gated=True)).refused("locked/rows", "gated", "log in")


@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_a_cut_copy_in_the_cache_gets_one_line(cli, hub, kept):
    name = publish(hub, f"cut/rows-{round(100 * kept)}")
    file = Path(Corpus(name).parts[0].cache_files[0]["filename"])
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert cli("prepare", name).refused(name, "damaged", "delete")
