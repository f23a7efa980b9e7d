"""The sentences of one request, as the page shows them and as files to take away."""

from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from modeling_wordgraph.demo.catalogue import loaded
from modeling_wordgraph.demo.form import Form
from modeling_wordgraph.display.formats import render
from modeling_wordgraph.display.keywords import marked_text
from modeling_wordgraph.display.tree import tree_html
from modeling_wordgraph.syntax.growth import growth_steps

DOWNLOADS = {"Text": ("text", "txt"), "CSV": ("csv", "csv"), "CoNLL-U": ("conllu", "conllu")}


class Results:
    def __init__(self, form: Form) -> None:
        model, tokenizer = loaded(form.model)
        torch.manual_seed(form.seed)
        output = model.generate(tokenizer=tokenizer, return_dict_in_generate=True, **form.options)
        self.config, self.sentences = model.config, model.sentences(output, tokenizer)
        self._folder = TemporaryDirectory(prefix="wordgraph-")  # it goes when these results do

    def file(self, download: str) -> str:
        format, extension = DOWNLOADS[download]
        path = Path(self._folder.name, f"sentences.{extension}")
        path.write_text("".join(render(self.sentences, format, self.config)), encoding="utf-8", newline="")
        return str(path)

    def view(self, index: int, words: int | None = None) -> str:
        """A sentence, and its tree when it had so many `words`."""
        sentence, shown, newest = self.sentences[index], None, None
        if sentence.heads and words and words < len(sentence.tokens):
            newest, shown = list(growth_steps(sentence.heads, self.config.depth_first))[words - 1]
        return f'<p class="sentence" dir="auto">{marked_text(sentence)}</p>{tree_html(sentence, shown, newest)}'


def alert(message: str) -> str:
    return f'<p class="alert" role="alert"><b>That cannot be written:</b> {escape(message)}.</p>'
