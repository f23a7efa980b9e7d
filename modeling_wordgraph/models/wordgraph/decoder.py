"""The decoder: grows a whole batch of trees, one node a row at each step."""

import torch

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.constraints import ConstrainedSampling, ConstraintState
from modeling_wordgraph.models.wordgraph.given import GivenNodes
from modeling_wordgraph.models.wordgraph.network import Network
from modeling_wordgraph.models.wordgraph.policy import Sampling
from modeling_wordgraph.models.wordgraph.specification import Specification


def grow(
    network: Network, config: WordGraphConfig, specifications: list[Specification], settings: Settings
) -> GeneratedSentences:
    bounds = [(each.shortest, each.longest, each.label) for each in specifications]
    shortest, longest, labels = torch.tensor(bounds, device=network.roles.device).T
    forest = network.new_forest(shortest, longest, labels, settings.sampler.greedy)

    policy, constraints = Sampling(network.word_head, settings), None
    if any(each.keywords or each.anchors for each in specifications):
        by_row = [specifications[index] for index in forest.order.tolist()]
        constraints = ConstraintState(GivenNodes(by_row, config, network.roles, network.lexicon), forest)
        policy = ConstrainedSampling(network.word_head, settings, constraints)

    cache = network.new_cache(forest, constraints)
    while forest.is_growing:
        network.step(forest, cache, policy)
    network.finish(forest, cache, policy, config.final_round and settings.final_round is not False)

    if constraints:
        forest.words = constraints.as_written(forest.words)
    output = forest.read(settings.output_scores)
    for row, each in enumerate(specifications):
        if each.heads:  # crossing arcs come back as they were given
            output["heads"][row, : len(each.heads)] = output["heads"].new_tensor(each.heads)
    return output
