"""`wordgraph demo`: a page on which to watch a tree grow."""

import time
from collections.abc import Iterator
from html import escape
from typing import Annotated, Any

from typer import Option

from modeling_wordgraph.cli.running import Model
from modeling_wordgraph.display.page import steps_html, tree_svg
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import DEFAULT_MODEL, load
from modeling_wordgraph.syntax.growth import growth_steps

SECONDS_A_WORD, MAX_SECONDS = 0.25, 8
FRAME = '<p class="sentence {state}" dir="auto">{words}</p><div class="tree">{tree}</div>'
STYLE = """
.tree { overflow-x: auto; min-height: 16rem; background: #fff; color: #000 }
.sentence { font-size: 1.3rem; margin: 1rem 0 }
"""


def launch(model_name: str = DEFAULT_MODEL, **server: Any) -> None:
    """Serves the page until it is stopped. `server` goes to Gradio's `launch`."""
    try:
        import gradio
    except ImportError:
        raise InputError('the demo needs Gradio: pip install "gradio>=6"') from None
    model, tokenizer = load(model_name)
    if not model.config.uses_trees:
        raise InputError(f"the demo shows trees, and this {model.config.model_type} model grows none")

    def grow(keywords: str, temperature: float, label: str) -> Iterator[str]:
        options: dict[str, Any] = {
            "keywords": keywords.replace(",", " ").split(),
            "temperature": temperature,
            "label": label or None,
        }
        try:
            output = model.generate(tokenizer=tokenizer, return_dict_in_generate=True, **options)
        except InputError as error:
            yield f'<p class="sentence" role="alert">{escape(str(error))}</p>'
            return
        [sentence] = model.sentences(output, tokenizer)
        order = model.config.depth_first
        for words, (_, shown) in zip(steps_html(sentence, order), growth_steps(sentence.heads, order), strict=True):
            yield FRAME.format(state="growing", words=words, tree=tree_svg(sentence, shown))
            time.sleep(min(SECONDS_A_WORD, MAX_SECONDS / len(sentence.tokens)))
        yield FRAME.format(state="whole", words=escape(sentence.text), tree=tree_svg(sentence))

    labels = [("any", ""), *((name, name) for name in model.config.label_names)]
    with gradio.Blocks(title="WordGraph", analytics_enabled=False, fill_width=True) as page:
        gradio.Markdown("# WordGraph\nA sentence grows from its root, one word at a time, around your keywords.")
        with gradio.Row():
            controls: list[Any] = [
                gradio.Textbox(
                    label="Keywords", placeholder="up to six words", visible="keywords" in model.constraints
                ),
                gradio.Slider(0.1, 1.5, model.generation_config.temperature or 1.0, step=0.05, label="Temperature"),
                gradio.Dropdown(
                    labels, value="", label="Label", visible=len(labels) > 1 and "label" in model.constraints
                ),
            ]
        button, view = gradio.Button("Grow a sentence", variant="primary"), gradio.HTML()
        gradio.on([button.click, controls[0].submit], grow, controls, view, show_progress="hidden")
    theme = gradio.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"])  # none from the web
    page.launch(theme=theme, css=STYLE, share=False, **server)


def demo(
    model: Model = DEFAULT_MODEL,
    port: Annotated[int | None, Option(min=1, max=65535, help="By default, the first free one from 7860.")] = None,
) -> None:
    """Type keywords and watch the tree grow, on a page that only this machine can reach."""
    launch(model, server_name="127.0.0.1", server_port=port)
