"""The `syntax-generation` pipeline. The stock text-generation one would cut a prompt off the front."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from transformers import AutoModel, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from modeling_wordgraph.generation.request import REQUEST_FIELDS, Request
from modeling_wordgraph.hub.pushing import PushMixin
from modeling_wordgraph.nn.devices import default_device

TASK = "syntax-generation"


class SyntaxGenerationPipeline(PushMixin, Pipeline):
    """Returns a list of rows like those of `--format jsonl`, or one such list for each of a list of inputs.

    An input is a string of keywords or a dict of constraints. Keyword arguments are those of `generate`.
    """

    model: Any
    _load_tokenizer: Any = True
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_feature_extractor: Any = False

    def __init__(self, *args: Any, **options: Any) -> None:
        if options.get("device") is None:
            options["device"] = default_device()
        super().__init__(*args, **options)

    def __call__(self, inputs: Any = None, *args: Any, **options: Any) -> Any:
        options = self._forward_params | options
        if inputs is None:
            return self.postprocess(self.forward(None, **options))
        shared = {name: options.pop(name) for name in REQUEST_FIELDS if name in options}
        is_one = isinstance(inputs, str | Mapping)
        requests = [self.preprocess(each, **shared) for each in ([inputs] if is_one else inputs)]
        rows = self.postprocess(self.forward(requests, **options))  # in one batch, not an input at a time
        if is_one:
            return rows
        labels = [len(each.by_label(self.model.config.own_labels)) for each in requests]
        count, remaining = len(rows) // sum(labels), iter(rows)
        return [list(islice(remaining, count * each)) for each in labels]

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        return {}, options, {}

    def preprocess(self, input_: Any, **shared: Any) -> Any:
        return Request(**shared | ({"keywords": input_.split()} if isinstance(input_, str) else dict(input_)))

    def _forward(self, input_tensors: Any, **options: Any) -> Any:
        options |= {"return_dict_in_generate": True}
        output = self.model.generate(tokenizer=self.tokenizer, requests=input_tensors, **options)
        return self.model.sentences(output, self.tokenizer)

    def postprocess(self, model_outputs: Any, **unused: Any) -> list[dict[str, Any]]:
        tag_set = self.model.config.tag_set if self.model.config.uses_tags else None
        return [sentence.as_row(tag_set) for sentence in model_outputs]

    @property
    def name_or_path(self) -> str:
        return self.model.name_or_path

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        # The default would record the pipeline as remote code, which loading would then ask to trust.
        for part in (self.model, self.tokenizer):
            if part is not None:
                part.save_pretrained(save_directory, **kwargs)


PIPELINE_REGISTRY.register_pipeline(TASK, SyntaxGenerationPipeline, pt_model=AutoModel, type="text")
