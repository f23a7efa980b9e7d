"""`wordgraph augment`."""

from dataclasses import replace
from typing import Annotated

from tqdm import tqdm
from typer import Argument, Option

from modeling_wordgraph import augmentation
from modeling_wordgraph.cli.output import results
from modeling_wordgraph.cli.reading import parsed_for, with_reading_flags
from modeling_wordgraph.cli.running import BatchSize, Device, Model, Output, Overwrite, Seed, set_seed
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.corpus.requests import identified
from modeling_wordgraph.loading import load
from modeling_wordgraph.syntax.conllu import format_conllu


@with_reading_flags
def augment(
    model: Model,
    treebank: Annotated[str, Argument(help="The trees to give new words.")],
    count: Annotated[int, Option("-n", "--count", min=1, help="New trees for each of the treebank's.")] = 1,
    output: Output = None,
    seed: Seed = None,
    temperature: Annotated[float, Option(help="Lower for likelier words, higher for more variety.")] = 1.0,
    rare_share: Annotated[
        float, Option(min=0, max=1, help="The share of words to take from any lemma, in forms that may be new.")
    ] = augmentation.RARE_SHARE,
    batch_size: BatchSize = 1000,
    device: Device = "cpu",
    overwrite: Overwrite = False,
    *,
    reading: ReadOptions,
) -> None:
    """Write more training trees: a treebank's own, with new content words."""
    with results(output, overwrite=overwrite) as file:
        generator, tokenizer = load(model, device)
        corpus = parsed_for(Corpus(treebank, options=replace(reading, need_trees=True)), generator, tokenizer)
        trees = (
            replace(tree, id=number if tree.id is None else tree.id)
            for number, (_, tree) in enumerate(identified(corpus), 1)
        )
        set_seed(seed)
        new = augmentation.augment(
            generator, tokenizer, trees, count, rare_share, temperature=temperature, batch_size=batch_size
        )
        for number, tree in enumerate(tqdm(new, unit=" trees", delay=2, disable=None), 1):
            # The file can then be joined to its source without repeating an id.
            file.write(format_conllu(replace(tree, id=None), f"augmented-{number}", source_sent_id=tree.id))
