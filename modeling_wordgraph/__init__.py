"""Syntax-guided text generation. Importing the package registers its models and its pipeline."""

from modeling_wordgraph.augmentation import augment
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.loading import checkpoint_path, load
from modeling_wordgraph.models.collator import SentenceCollator
from modeling_wordgraph.models.grammargan.configuration import GrammarGANConfig
from modeling_wordgraph.models.grammargan.modeling import GrammarGANModel
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.modeling import WordGraphModel
from modeling_wordgraph.pipeline import SyntaxGenerationPipeline
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

__version__ = "0.1.0"
__all__ = [
    "GrammarGANConfig",
    "GrammarGANModel",
    "InputError",
    "Request",
    "Sentence",
    "SentenceCollator",
    "SyntaxGenerationPipeline",
    "WordGraphConfig",
    "WordGraphModel",
    "WordGraphTokenizer",
    "augment",
    "checkpoint_path",
    "load",
]
