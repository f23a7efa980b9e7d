"""Small random language models of three families, with a byte-level tokenizer that has seen the toy treebank."""

import os
from pathlib import Path

import torch
from filelock import FileLock
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig, MambaConfig, PreTrainedTokenizerFast

from modeling_wordgraph.corpus.files import read_conllu

CONFIGS = {
    "llama": lambda size: LlamaConfig(
        vocab_size=size, hidden_size=32, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2
    ),
    "gpt2": lambda size: GPT2Config(vocab_size=size, n_embd=32, n_layer=2, n_head=2, n_positions=256),
    "mamba": lambda size: MambaConfig(vocab_size=size, hidden_size=32, num_hidden_layers=2, state_size=4),
}
STRANGERS = ["I don't know the zebra du jour.", 'She said "it\'s a quokka."'] * 50  # words that the treebank lacks


def tiny_backbone(family="llama"):
    folder = Path(os.environ["HF_HOME"], "backbones", family)
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), torch.random.fork_rng():
        if not folder.exists():
            pieces = Tokenizer(models.BPE())
            pieces.pre_tokenizer, pieces.decoder = (
                pre_tokenizers.ByteLevel(add_prefix_space=False),
                decoders.ByteLevel(),
            )
            alphabet = pre_tokenizers.ByteLevel.alphabet()
            trainer = trainers.BpeTrainer(
                vocab_size=480, special_tokens=["<s>"], initial_alphabet=alphabet, show_progress=False
            )
            toy = read_conllu(Path(__file__).parents[1] / "examples/toy.conllu")
            pieces.train_from_iterator([f" {text}" for text in (*(each.text for each in toy), *STRANGERS)], trainer)
            PreTrainedTokenizerFast(tokenizer_object=pieces, bos_token="<s>").save_pretrained(folder)
            config = CONFIGS[family](pieces.get_vocab_size())
            config.update({"bos_token_id": 0, "eos_token_id": 0, "initializer_range": 0.2})
            torch.manual_seed(0)
            AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)
