"""The decoder: grows a whole batch of trees, step by step, with any network."""

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.crossing import lower
from modeling_wordgraph.models.wordgraph.network import Network
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.syntax.lifting import ArcLabels


def grow(
    network: Network, specifications: list[Specification], settings: Settings, final_round: bool, labels: ArcLabels
) -> GeneratedSentences:
    forest = network.new_forest(specifications, settings.sampler.greedy)
    policy = network.new_policy(forest, specifications, settings)
    cache = network.new_cache(forest, policy)
    while forest.is_growing:
        network.step(forest, cache, policy)
    network.finish(forest, cache, policy, final_round)

    output = forest.read(settings.output_scores)
    lower(output, specifications, forest.read_anchored, labels)
    if any(each.columns for each in specifications):
        output.columns = [each.columns for each in specifications]
    return output
