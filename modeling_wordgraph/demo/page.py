"""The page itself: its controls, and what each does."""

from functools import partial
from html import escape
from typing import Any

import gradio as gr

from modeling_wordgraph.demo.catalogue import EXAMPLES, knowledge, loaded, offered
from modeling_wordgraph.demo.form import CONSTRAINTS, LABELS, LIMITS, Form
from modeling_wordgraph.demo.results import DOWNLOADS, Results, alert
from modeling_wordgraph.display import tree
from modeling_wordgraph.errors import InputError

HOUR = 3600
HINTS = {
    "keywords": ("Words or phrases, parted by commas.", "ice cream, dog"),
    "lemmas": ("In any inflection.", "laugh"),
    "pattern": ("Words, tags, and an underscore for any word.", "The NOUN is _ ADJ ."),
    "context": ("Text that comes before the sentence.", "The storm had passed by morning."),
}
STYLE = """
.view .tree { margin-top: 1rem }
.sentence { font-size: 1.3rem; overflow-wrap: break-word }
.alert { border: 1px solid #d1242f; border-inline-start-width: 6px; border-radius: 6px; background: #d1242f22;
  padding: .6rem 1rem; overflow-wrap: break-word }
.sentences .wrap { flex-flow: column nowrap !important }
.sentences span { overflow-wrap: anywhere; unicode-bidi: plaintext }
.gradio-container .app { padding-inline: min(2rem, 2vw) !important }
.html-container { padding: 0 !important }
.view { color: var(--body-text-color) }
@media print { .on-screen, footer { display: none !important } .view { color: #000; background: #fff !important } }
"""
LOOK: dict[str, Any] = {
    "theme": gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # none from the web
    "head": f"<style>{STYLE}{tree.STYLE}</style>",  # Gradio rewrites its `css`, and drops container queries
    "footer_links": ["gradio", "settings"],
}


class Page:
    def __init__(self, first: str) -> None:
        blocks = gr.Blocks(title="WordGraph", analytics_enabled=False, fill_width=True, delete_cache=(HOUR, HOUR))
        with blocks as self.blocks:
            gr.Markdown("# WordGraph\nAsk for sentences, and pick one to see its syntax.", elem_classes="on-screen")
            with gr.Row(elem_classes="on-screen"):
                with gr.Column():
                    self._add_request(first)
                with gr.Column():
                    self._add_results()
            self.view = gr.HTML(elem_classes="view", apply_default_css=False)
            self.growth = gr.Slider(
                1, 2, step=1, buttons=[], label="Words grown", visible=False, elem_classes="on-screen"
            )
            with gr.Column(elem_classes="on-screen"):
                examples = [self.model, *(self.fields[name] for name in ("keywords", "lemmas", "pattern"))]
                gr.Examples(EXAMPLES, examples, cache_examples=False)
            self._connect()

    def _add_request(self, first: str) -> None:
        self.model = gr.Dropdown(offered(first), value=first, label="Model", filterable=False)
        self.about, self.fields = gr.HTML(), dict[str, Any]()

        def add(name: str, component: Any, *arguments: Any, **options: Any) -> None:
            self.fields[name] = component(*arguments, label=LABELS[name], **options)

        with gr.Row():
            for name, (info, example) in HINTS.items():
                add(name, gr.Textbox, info=info, placeholder=example, max_lines=1, min_width=240)
        with gr.Row():
            add("label", gr.Dropdown, filterable=False, min_width=120)
            for name in ("min_length", "max_length", "seed"):
                add(name, gr.Textbox, placeholder="any", max_lines=1, min_width=120)
        with gr.Row():
            add("count", gr.Slider, *LIMITS["count"], 5, step=1, buttons=[])
            add("best_of", gr.Slider, *LIMITS["best_of"], 1, step=1, buttons=[])
            add("temperature", gr.Slider, 0, 1.5, _own_temperature(first), step=0.01, buttons=[])
        self.button = gr.Button("Write sentences", variant="primary")

    def _add_results(self) -> None:
        self.results, self.message = gr.State(), gr.HTML()
        with gr.Column(visible=False) as self.written:
            self.sentences = gr.Radio(label="Pick a sentence", elem_classes="sentences")
            with gr.Row():
                self.downloads = {name: gr.DownloadButton(f"Download {name}", size="sm") for name in DOWNLOADS}
            self.command = gr.Textbox(
                label="The same as a command", interactive=False, buttons=["copy"], elem_classes="command"
            )

    def _connect(self) -> None:
        # The latest press always counts. `write` runs for one visitor at a time, since the seed is the process's.
        on = partial(gr.on, trigger_mode="always_last", api_visibility="private", show_progress="hidden")
        fields, picked = list(self.fields.values()), [self.view, self.growth]
        on([self.blocks.load, self.model.change], self.choose_model, self.model, [self.about, *fields])
        presses = [self.button.click, *(each.submit for each in fields if isinstance(each, gr.Textbox))]
        shown = [self.results, self.message, self.written, self.sentences, self.command, *self.downloads.values()]
        waiting = {"show_progress": "full", "show_progress_on": self.about, "concurrency_limit": 1}
        on(presses, self.write, [self.model, *fields], shown + picked, **waiting)
        on(self.sentences.input, self.pick, [self.results, self.sentences], picked)
        on(self.growth.input, self.rewind, [self.results, self.sentences, self.growth], self.view)

    def choose_model(self, name: str) -> dict[Any, Any]:
        model = loaded(name)[0]
        labels = [("any", ""), *((label, label) for label in model.config.label_names)]
        updates = {self.fields[each]: gr.update(visible=each in model.constraints) for each in CONSTRAINTS}
        return updates | {
            self.about: f"<p>{escape(knowledge(name))}</p>",
            self.fields["label"]: gr.update(
                choices=labels, value="", visible=len(labels) > 1 and "label" in model.constraints
            ),
            self.fields["temperature"]: _own_temperature(name),
        }

    def write(self, name: str, *values: Any) -> dict[Any, Any]:
        model, fields = loaded(name)[0], dict(zip(self.fields, values, strict=True))
        if fields["temperature"] == _own_temperature(name):
            del fields["temperature"]
        try:
            results = Results(form := Form.read(name, model.constraints, fields))
        except InputError as error:
            hidden = {each: gr.update(visible=False) for each in (self.written, self.growth)}
            return hidden | {self.message: alert(str(error)), self.view: ""}
        choices = [(sentence.text, index) for index, sentence in enumerate(results.sentences)]
        return {
            self.results: results,
            self.message: "",
            self.written: gr.update(visible=True),
            self.sentences: gr.update(choices=choices, value=0),
            self.command: form.command,
            **{button: results.file(download) for download, button in self.downloads.items()},
            **self.pick(results, 0),
        }

    def pick(self, results: Results, index: int) -> dict[Any, Any]:
        words = len(results.sentences[index].heads)
        slider = gr.update(maximum=max(words, 2), value=max(words, 2), visible=words > 1)
        return {self.view: results.view(index), self.growth: slider}

    def rewind(self, results: Results, index: int, words: float) -> str:
        return results.view(index, int(words))


def _own_temperature(name: str) -> float:
    return loaded(name)[0].generation_config.temperature or 1.0
