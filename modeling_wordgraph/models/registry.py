"""The model types, registered with the Auto classes of transformers."""

from typing import Any

from transformers import AutoConfig, AutoModel, AutoTokenizer

from modeling_wordgraph.models.baselines.leakgan import LeakGANModel
from modeling_wordgraph.models.baselines.lstm import LstmModel
from modeling_wordgraph.models.grammargan.modeling import GrammarGANModel
from modeling_wordgraph.models.wordgraph.modeling import WordGraphModel
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

MODELS: dict[str, Any] = {
    model.config_class.model_type: model for model in (WordGraphModel, GrammarGANModel, LstmModel, LeakGANModel)
}

for model_type, model in MODELS.items():
    AutoConfig.register(model_type, model.config_class, exist_ok=True)
    AutoModel.register(model.config_class, model, exist_ok=True)
    AutoTokenizer.register(model.config_class, WordGraphTokenizer, exist_ok=True)
