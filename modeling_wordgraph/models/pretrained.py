"""What ties a model to transformers: loading, saving, and a vocabulary that can grow."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import cached_file

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.hub.pushing import ModelPushMixin
from modeling_wordgraph.hub.remote_code import save_code
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.formats import RENAMED, renamed
from modeling_wordgraph.text.tokenizer import UNKNOWN, WordGraphTokenizer

HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")


class SentencePreTrainedModel(ModelPushMixin, PreTrainedModel):
    config: SentenceConfig
    accepts_loss_kwargs = False  # tells `Trainer` that the loss is a mean over the batch

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        kwargs.setdefault("key_mapping", RENAMED)
        loaded: Any = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if kwargs.get("output_loading_info") else loaded
        model._weight_conversions = []  # transformers would restore the old names on saving
        if model.config.paired_marks is None:
            where = {name: kwargs[name] for name in HUB_OPTIONS if name in kwargs}
            with suppress(OSError):  # the model may have been saved without its tokenizer
                model.config.learn_marks(
                    WordGraphTokenizer(cached_file(pretrained_model_name_or_path, "vocabulary.json", **where))
                )
        return loaded

    @classmethod
    def from_weights(cls, config: SentenceConfig, weights: dict[str, Tensor]) -> Self:
        """Takes every tensor of the model, as this release or an earlier one saved them."""
        with torch.device("meta"):
            model = cls(config)
        # Narrow types only save room on disk: half precision is slower on a CPU.
        weights = {
            name: each.float() if each.dtype == torch.half else each.clone() for name, each in renamed(weights).items()
        }
        wide = {name for name, each in model.named_buffers() if each.dtype == torch.long}
        model.load_state_dict(
            {name: each.long() if name in wide else each for name, each in weights.items()}, assign=True
        )
        return model.eval()

    def check_tokenizer(self, tokenizer: WordGraphTokenizer) -> None:
        """Refuses another model's. A model of format 1 has no digest, and knows only its number of words."""
        if self.config.vocabulary_digest:
            fits = self.config.vocabulary_digest == tokenizer.digest
        else:
            fits = tokenizer.last_read_id < self.config.vocab_size <= len(tokenizer)
        if not fits:
            raise InputError("vocabulary.json is not the one that this model was trained with")

    def known(self, input_ids: Tensor | Sequence) -> Tensor:
        """[rows, words]. Keywords and added tokens have ids past the vocabulary, which read as the unknown word."""
        words = torch.atleast_2d(torch.as_tensor(input_ids, device=self.device))
        return words.masked_fill(words >= self.config.vocab_size, UNKNOWN)

    def resize_token_embeddings(self, new_num_tokens: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """Gives added tokens vectors of their own, which start as the unknown word's."""
        old = self.config.vocab_size
        if new_num_tokens is not None and new_num_tokens < old:
            raise InputError(f"the vocabulary has {old} words, and can only grow")
        self.config.vocab_size = new = new_num_tokens or old
        with torch.device("meta"):
            larger = type(self)(self.config)
        weights, rows = self.state_dict(), [*range(old), *[UNKNOWN] * (new - old)]
        for name, tensor in larger.state_dict().items():
            if tensor.shape != weights[name].shape:
                weights[name] = weights[name][rows]
            elif name.endswith("lexicon.entries"):
                weights[name] = weights[name] // old * new + weights[name] % old
        larger.load_state_dict(weights, assign=True)
        for name, module in larger.train(self.training).named_children():
            setattr(self, name, module)
        return self.get_input_embeddings()

    def _init_weights(self, module: nn.Module) -> None:
        # PyTorch's own scales suit these small networks; transformers' 0.02 is meant for deep ones.
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()  # type: ignore[operator]

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """Saves the model's code too."""
        auto_map = save_code({"AutoConfig": type(self.config), "AutoModel": type(self)}, save_directory)
        self.config.auto_map = getattr(self.config, "auto_map", {}) | auto_map
        super().save_pretrained(save_directory, *args, **kwargs)
