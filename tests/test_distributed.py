import json

import pytest
from accelerate.commands.config.config_args import load_config_from_file
from helpers import RECIPES, ROOT, TOY, python
from two_ranks import plain_recipe

from modeling_wordgraph import load
from modeling_wordgraph.training import train


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    launch = (
        "-m",
        "torch.distributed.run",
        "--nproc_per_node=2",
        "--rdzv_backend=c10d",
        "--rdzv_endpoint=127.0.0.1:0",
        "--local_addr=127.0.0.1",
    )
    python(*launch, ROOT / "tests/two_ranks.py", folder, ACCELERATE_USE_CPU="true")
    return folder, [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in (0, 1)]


def losses(results):
    return [figure for row in results["history"] for figure in (row["loss"], row["valid_loss"])]


def test_two_ranks_and_accumulation_give_the_losses_of_one_pass(run, tmp_path):
    alone = losses(train(TOY, tmp_path / "alone", recipe=plain_recipe()))
    assert losses(json.loads((run[0] / "plain/train_results.json").read_text())) == pytest.approx(alone, rel=1e-4)
    assert losses(train(TOY, tmp_path / "parts", recipe=plain_recipe(accumulation=3))) == pytest.approx(alone, rel=1e-4)


def test_a_run_resumes_though_only_the_first_machine_has_its_folder(run):
    resumed, unbroken = (
        json.loads((run[0] / name / "train_results.json").read_text()) for name in ("resumed-0", "unbroken")
    )
    assert losses(resumed) == losses(unbroken)
    assert not (run[0] / "resumed-1").exists()


def test_a_process_waits_for_days_while_another_parses(run):
    assert all(notes["patience"] >= 1 for notes in run[1])


def test_no_sentence_is_dropped_or_doubled(run):
    first, second = (notes["rows"][:2] for notes in run[1])
    stand_in = min(second, key=len)  # at no weight, in the batch of one
    assert stand_in == min(first, key=len)
    assert sorted(first[0] + first[1] + max(second, key=len)) == list(range(380))


def test_one_rank_writes_and_both_hold_the_same_weights_for_every_recipe(run):
    folder, (first, second) = run
    assert first["saves"] > second["saves"] == 0
    assert first["sums"] == second["sums"]
    for name in RECIPES:
        assert load(folder / name)[0].generate().numel() > 0


@pytest.mark.parametrize(("name", "processes"), [("one-gpu", 1), ("several-gpus", 4), ("several-machines", 8)])
def test_accelerate_reads_the_launch_files(name, processes):
    assert load_config_from_file(str(ROOT / f"configuration/launch/{name}.yaml")).num_processes == processes
