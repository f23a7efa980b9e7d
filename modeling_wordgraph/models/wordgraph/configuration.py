"""The configuration of WordGraph."""

from typing import Any, ClassVar

from modeling_wordgraph.models.configuration import SentenceConfig


class WordGraphConfig(SentenceConfig):
    """`propagation` is "causal", the fast default, or "broadcast", the paper's."""

    model_type = "wordgraph"
    uses_tags: ClassVar[bool] = True
    uses_trees: ClassVar[bool] = True

    propagation: str = "causal"
    embedding_size: int = 128
    hidden_size: int = 160
    final_round: bool = False  # whether every word is picked again, greedily, once the tree is whole
    # Causal only.
    message_size: int = 80
    dropout: float = 0.0
    # Broadcast only.
    update_function: str = "linear"  # equation 5: "linear" is fully connected, and "recurrent" a GRU
    upward_edges: bool = False  # whether dependents also send messages to their head
    max_children: int = 16

    @property
    def depth_first(self) -> bool:
        """The order of growth. The paper's is breadth first."""
        return self.propagation == "causal"

    def __post_init__(self, **kwargs: Any) -> None:
        self.require("propagation", "causal", "broadcast")
        self.require("update_function", "linear", "recurrent")
        super().__post_init__(**kwargs)
