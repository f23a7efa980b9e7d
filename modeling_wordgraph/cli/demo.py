"""`wordgraph demo`."""

from importlib.util import find_spec
from typing import Annotated, Any

from typer import Option

from modeling_wordgraph.cli.running import Model
from modeling_wordgraph.demo.catalogue import loaded
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import DEFAULT_MODEL
lazy from modeling_wordgraph.demo.page import LOOK, Page


def launch(model_name: str = DEFAULT_MODEL, **server: Any) -> None:
    """Serves this model and the bundled ones, until it is stopped. `server` goes to Gradio's `launch`."""
    if not find_spec("gradio"):
        raise InputError('the demo needs Gradio: pip install "gradio>=6"')
    loaded(model_name := str(model_name))  # a wrong name is an error here, and not on the page
    Page(model_name).blocks.launch(**LOOK, share=False, **server)


def demo(
    model: Model = DEFAULT_MODEL,
    port: Annotated[int | None, Option(min=1, max=65535, help="By default, the first free one from 7860.")] = None,
) -> None:
    """Write sentences and see their trees, on a page that only this machine can reach."""
    try:
        launch(model, server_name="127.0.0.1", server_port=port)
    except OSError as error:
        if "empty port" not in str(error):
            raise
        taken = f"port {port} is taken or not allowed" if port else "the usual ports are taken"
        raise InputError(f"{taken}; choose another with --port") from None
