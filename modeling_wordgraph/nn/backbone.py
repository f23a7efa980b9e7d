"""A frozen causal language model of transformers. Its tokens are called pieces here, since a word may have several."""

import hashlib
import inspect
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import resolve_revision, try_to_load_from_cache
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig, AutoModelForCausalLM, AutoTokenizer, DynamicLayer

from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.hub.failures import hub_failures
from modeling_wordgraph.nn.adapter import Update
from modeling_wordgraph.nn.devices import capacity
from modeling_wordgraph.nn.linear import frozen_linear
from modeling_wordgraph.nn.sampling import pick

MAX_REPACKED = 10**9  # parameters; a faster layout of the weights is a second copy of them
ROWS = 32  # texts that are scored at once
OPENING = "Sentence:"  # the prompt, where no text comes before
LEAD = "1"  # Text is cut as it would be after this, since some tokenizers treat the start of a text apart.


def pin(name: str) -> tuple[str, str | None]:
    """A folder's full path, or a Hub id with its present commit."""
    if Path(name).is_dir():
        return str(Path(name).resolve()), None
    with located(name), hub_failures(not_found="not a folder, or a language model on the Hub"):
        return name, resolve_revision(name).resolved


def is_masked(config: Any) -> bool:
    """transformers loads BERT as a causal model too, and it then sees the very words that it predicts."""
    return type(config) in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)


def fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cpu":
        native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    else:
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def _from_pretrained(auto_class: Any, name: str, revision: str | None, **options: Any) -> Any:
    """Never runs a repository's code. A commit cannot change, so one that is cached needs no network."""
    files = ("tokenizer_config.json", "model.safetensors")
    if revision and all(isinstance(try_to_load_from_cache(name, file, revision=revision), str) for file in files):
        options["local_files_only"] = True
    try:
        return auto_class.from_pretrained(name, revision=revision, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        if "couldn't connect" in cause:
            cause = "it is not cached, and the Hub is out of reach; run once with a network"
        raise InputError(f"cannot load the language model {name}: {cause}") from None


def surprise(pieces: Tensor, log_probabilities: Tensor) -> Tensor:
    """The nats by which each piece is unlikely in its place, *even for so rare a piece*.

    Tokenizers number their pieces about by frequency, so the allowance for rarity is Zipf's law.
    """
    return (5.5 - 1.3 * torch.log(pieces + 200.0) - log_probabilities).clamp_min(0)


class Pieces:
    """The language model's own tokenizer. Every text continues another, so a word starts with its space."""

    def __init__(self, name: str, revision: str | None) -> None:
        if is_masked(_from_pretrained(AutoConfig, name, revision)):
            raise InputError(f"{name} is a masked language model, and a causal one is needed, such as GPT-2")
        self.tokenizer = _from_pretrained(AutoTokenizer, name, revision)
        self.lead = self._encode([LEAD])["input_ids"][0]
        self.lead_text = self.tokenizer.decode(self.lead)
        self.of, self.text = lru_cache(2**16)(self._of), lru_cache(2**16)(self._text)
        self.prompt = lru_cache(2**10)(self._prompt)

    def with_spans(self, texts: Sequence[str]) -> list[list[tuple[int, int, int]]]:
        """For each text: each piece, with where it starts and ends."""
        encoded, shift = self._encode([LEAD + text for text in texts], return_offsets_mapping=True), len(LEAD)
        return [
            [
                (piece, max(start - shift, 0), end - shift)
                for piece, (start, end) in zip(ids, spans, strict=True)
                if end > shift
            ]
            for ids, spans in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
        ]

    def _prompt(self, text: str) -> tuple[int, ...]:
        """The start of a document."""
        start = self.tokenizer.eos_token_id if self.tokenizer.bos_token_id is None else self.tokenizer.bos_token_id
        return (*([] if start is None else [start]), *self._encode([text])["input_ids"][0])

    @cached_property
    def texts(self) -> list[str]:
        """Of every piece alone. A special token has none."""
        rows = [[*self.lead, piece] for piece in range(len(self.tokenizer))]
        return [text.removeprefix(self.lead_text) for text in self.tokenizer.decode(rows, skip_special_tokens=True)]

    def of_all(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        return [tuple(piece for piece, _, _ in cut) for cut in self.with_spans(texts)]

    def _of(self, text: str) -> tuple[int, ...]:
        return self.of_all([text])[0]

    def _text(self, pieces: tuple[int, ...]) -> str:
        return self.tokenizer.decode([*self.lead, *pieces], clean_up_tokenization_spaces=False).removeprefix(
            self.lead_text
        )

    def _encode(self, texts: list[str], **options: Any) -> Any:
        return self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False, **options)


class Backbone:
    """A state is the last layer's output, which predicts the next piece, and then a middle layer's, for syntax."""

    def __init__(self, name: str, revision: str | None, device: torch.device, update: Update | None = None) -> None:
        self.name, self.pieces, self.update = name, load_pieces(name, revision), update
        self.device, self.dtype = device, fastest_dtype(device)
        model = _from_pretrained(AutoModelForCausalLM, name, revision, dtype=self.dtype, use_safetensors=True)
        self.body = model.to(device).requires_grad_(False).base_model
        self.has_positions = "position_ids" in inspect.signature(model.forward).parameters
        self.is_recurrent = not hasattr(model.config.get_text_config(), "num_attention_heads")
        self.limit = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 2**31

        # Centring changes no probability, and keeps logits small enough for bfloat16.
        head, count = model.get_output_embeddings(), len(self.pieces.tokenizer)
        table = head.weight[:count].float()
        self.digest = hashlib.sha256((table[:: len(table) // 64 + 1] > 0).cpu().numpy().tobytes()).hexdigest()[:16]
        table = table - table.mean(0)
        self.size, self.bias = (
            table.shape[1],
            table.new_zeros(len(table)) if head.bias is None else head.bias[:count].float(),
        )
        # Some models scale their logits after that layer.
        output = model(torch.tensor([self.pieces.prompt(LEAD)], device=device), output_hidden_states=True)
        own, logits = table @ output.hidden_states[-1][0, -1].float(), output.logits[0, -1, :count].float() - self.bias
        scale = float(own @ (logits - logits.mean()) / (own @ own))
        self.embeddings = (table * (1.0 if abs(scale - 1) < 0.05 else scale)).to(self.dtype)
        self._project = frozen_linear(self.embeddings)
        if update:
            update.merge_into(self.body)
        if model.num_parameters() < MAX_REPACKED:
            for layer in self.body.modules():
                if type(layer) is nn.Linear:
                    layer.forward = frozen_linear(layer.weight, layer.bias)  # type: ignore[assignment]
        self.state_size = self.size + output.hidden_states[len(output.hidden_states) // 2].shape[-1]

    def logits(self, states: Tensor) -> Tensor:
        return self._project(states[..., : self.size].to(self.dtype)).float().add_(self.bias)

    def piece_logits(self, last: Tensor, pieces: Tensor | int) -> Tensor:
        """Those of the given pieces alone, from states of the last layer that broadcast against them."""
        return (self.embeddings[pieces].float() * last).sum(-1) + self.bias[pieces]

    def score(self, texts: Sequence[str], contexts: Sequence[str]) -> list[tuple[Tensor, Tensor]]:
        """For each text after its context, which may be empty: its pieces, and the log-probability of each."""
        cuts = list(map(torch.tensor, self.pieces.of_all([" " + text for text in texts])))
        order = sorted(range(len(cuts)), key=lambda row: len(cuts[row]))
        scores: dict[int, Tensor] = {}
        size = ROWS * capacity(self.device)
        for rows in (order[start : start + size] for start in range(0, len(order), size)):
            reader = Reader(self, [self.pieces.prompt(contexts[row] or OPENING) for row in rows])
            pieces = pad_sequence([cuts[row] for row in rows], batch_first=True).to(self.device)
            states = torch.cat([reader.first_states[:, None], reader.read(pieces)[:, :-1]], 1).flatten(0, 1)
            parts = zip(states.split(8 * size), pieces.flatten().split(8 * size), strict=True)
            chosen = torch.cat([pick(self.logits(part), wanted) for part, wanted in parts]).view_as(pieces).cpu()
            scores |= {row: own[: len(cuts[row])] for row, own in zip(rows, chosen, strict=True)}
        return [(cut, scores[row]) for row, cut in enumerate(cuts)]


class Reader:
    """The backbone at work on a batch of texts, each after a prompt. Rows with one prompt share its reading."""

    def __init__(self, backbone: Backbone, prompts: Sequence[tuple[int, ...]]) -> None:
        distinct = {prompt: index for index, prompt in enumerate(dict.fromkeys(prompts))}
        width, device = max(map(len, distinct)), backbone.device
        self.backbone = backbone
        self.cache: Any = None
        self.mask = torch.tensor([[0] * (width - len(each)) + [1] * len(each) for each in distinct], device=device)
        states = self._run(torch.tensor([(0,) * (width - len(each)) + each for each in distinct], device=device))
        rows = torch.tensor([distinct[prompt] for prompt in prompts], device=device)
        self.first_states = states[rows, -1]
        self.keep(rows)

    def keep(self, rows: Tensor) -> None:
        """Goes on with these rows alone."""
        self.cache.reorder_cache(rows)
        self.mask = self.mask[rows]

    @property
    def can_forget(self) -> bool:
        """Only attention can be masked. A recurrent layer has mixed all that it read into one state."""
        has_room = self.mask.shape[1] < self.backbone.limit // 2
        return (
            has_room and self.backbone.has_positions and all(type(each) is DynamicLayer for each in self.cache.layers)
        )

    def forget(self, row: int, count: int) -> None:
        """Goes on as if a row had read only the first `count` columns of the batch."""
        self.mask[row, count:] = 0

    def read(self, pieces: Tensor) -> Tensor:
        """The state after each of `pieces` [rows, steps]."""
        if self.backbone.is_recurrent and pieces.shape[1] > 1:  # it would start again from an empty state
            return torch.cat([self.read(column) for column in pieces.split(1, 1)], 1)
        self.mask = functional.pad(self.mask, (0, pieces.shape[1]), value=1)
        return self._run(pieces)

    @torch.no_grad()
    def _run(self, pieces: Tensor) -> Tensor:
        backbone, options = self.backbone, {"cache": self.cache}
        if self.mask.shape[1] > backbone.limit:
            raise InputError(
                f"a sentence and its context exceed the {backbone.limit} tokens that {backbone.name} reads"
            )
        if backbone.has_positions:
            options["position_ids"] = (self.mask.cumsum(1) - 1).clamp_min(0)[:, -pieces.shape[1] :]
        mask = self.mask[:, -pieces.shape[1] :] if backbone.is_recurrent else self.mask
        with torch.autocast(backbone.device.type, enabled=False):
            output = backbone.body(pieces, attention_mask=mask, use_cache=True, output_hidden_states=True, **options)
        self.cache, layers = output.cache, output.hidden_states
        middle = layers[len(layers) // 2].float()
        return torch.cat([layers[-1].float(), functional.rms_norm(middle, middle.shape[-1:])], -1)


@cache
def load_pieces(name: str, revision: str | None) -> Pieces:
    return Pieces(name, revision)


@lru_cache(2)  # a backbone and a ranker
def load_backbone(name: str, revision: str | None, device: torch.device, *update: Update) -> Backbone:
    """Models share it, and none counts it among its own weights."""
    with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        return Backbone(name, revision, device, *update)
