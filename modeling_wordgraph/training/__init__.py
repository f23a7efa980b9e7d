"""One Accelerate loop, an objective for each way of training, and what a run leaves behind."""

from modeling_wordgraph.training.building import untrained_model
from modeling_wordgraph.training.publishing import push
from modeling_wordgraph.training.recipe import Recipe, load_recipe
from modeling_wordgraph.training.run import choose_recipe, train

__all__ = ["Recipe", "choose_recipe", "load_recipe", "push", "train", "untrained_model"]
