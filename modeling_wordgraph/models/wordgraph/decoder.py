"""The decoder: grows a whole batch of trees, step by step, with any network."""

from collections.abc import Iterator

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.crossing import lower
from modeling_wordgraph.models.wordgraph.network import Network
from modeling_wordgraph.models.wordgraph.pairing import Mark, close_pairs
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.nn.devices import capacity
from modeling_wordgraph.syntax.lifting import ArcLabels


def grow(
    network: Network,
    specifications: list[Specification],
    settings: Settings,
    final_round: bool,
    labels: ArcLabels,
    marks: dict[int, Mark],
) -> GeneratedSentences:
    forest = network.new_forest(specifications, settings.sampler.greedy)
    policy = network.new_policy(forest, specifications, settings)
    cache = network.new_cache(forest, policy)
    while forest.is_growing:
        network.step(forest, cache, policy)
    network.finish(forest, cache, policy, final_round)

    output = forest.read(settings.output_scores)
    lower(output, specifications, forest.read_anchored, labels)
    if marks:
        output = close_pairs(output, specifications, marks, forest.read_anchored)
    if any(each.columns for each in specifications):
        output.columns = [each.columns for each in specifications]
    return output


def in_passes(specifications: list[Specification], network: Network) -> Iterator[list[Specification]]:
    """Runs of a batch, in order. Every row has room for the longest, so one long sentence shortens its own run."""
    start, width, most = 0, 0, network.max_nodes * capacity(next(network.parameters()).device)
    for row, room in enumerate(map(network.room, specifications)):
        width = max(width, room)
        if row > start and (row - start + 1) * width > most:
            yield specifications[start:row]
            start, width = row, room
    yield specifications[start:]
