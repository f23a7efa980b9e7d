"""The HTML page and the demo, in headless Chromium."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import pytest
from helpers import conllu
from playwright.sync_api import expect, sync_playwright

from modeling_wordgraph.demo.page import Page
from modeling_wordgraph.display.page import page as html_page
from modeling_wordgraph.syntax.conllu import parse_conllu

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
expect.set_options(timeout=15_000)
MARKUP = "<img/src=x/onerror=document.title=1>${1+1}{{x}}"
SCREENS = {"laptop": (1280, "screen"), "phone": (360, "screen"), "paper": (700, "print")}
# Each word's box and size, and its contrast with what lies behind it (WCAG 2).
MEASURE = """cells => cells.map(cell => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const light = colour => channels(colour).slice(0, 3).map(c => (c / 255) ** 2.2)
        .reduce((sum, c, i) => sum + c * [.2126, .7152, .0722][i], .05);
    let behind = cell;
    while (behind && channels(getComputedStyle(behind).backgroundColor)[3] === 0) behind = behind.parentElement;
    const style = getComputedStyle(cell), {left, right, top, bottom} = cell.getBoundingClientRect();
    const canvas = matchMedia('(prefers-color-scheme: dark)').matches ? 'rgb(18, 18, 18)' : 'rgb(255, 255, 255)';
    const ratio = light(style.color) / light(behind ? getComputedStyle(behind).backgroundColor : canvas);
    const whole = cell.scrollWidth <= cell.clientWidth + 1;
    return {left, right, top, bottom, whole, size: parseFloat(style.fontSize), contrast: Math.max(ratio, 1 / ratio)};
})"""


@pytest.fixture(scope="module")
def browser():
    flags = [
        "--disable-background-networking",
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a page for a new visitor. It can reach only this machine, and must ask for nothing else."""
    pages, outside = [], []

    def opened(url, **options):
        pages.append(page := browser.new_page(**options))
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1", "file:")),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(url)
        if url.startswith("http"):
            expect(page.get_by_text("Your own corpus")).to_be_visible()
        return page

    yield opened
    for page in pages:
        page.close()
    assert outside == []


@contextmanager
def served(model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-u", "-m", "modeling_wordgraph", "demo", model, "--port", str(port)]
    environment = os.environ | {"GRADIO_SERVER_NAME": "0.0.0.0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert any(f"http://127.0.0.1:{port}" in line for line in server.stdout)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def demo(trained):
    with served(trained("wordgraph")) as url:
        yield url


def write(page, **fields):
    for label, text in fields.items():
        page.get_by_role("textbox", name=label.replace("_", " ")).fill(text)
    page.get_by_role("button", name="Write sentences").click()


def choose(page, model, knows):
    page.get_by_label("Model", exact=True).click()
    page.get_by_role("option", name=model).click()
    expect(page.get_by_text(knows)).to_be_visible()


def assert_legible(page, words):
    cells = page.locator(".tree").first.locator(".word, .note").evaluate_all(MEASURE)
    assert len(cells) == 3 * words
    for at, cell in enumerate(cells):
        assert 0 <= cell["left"] < cell["right"] <= page.viewport_size["width"]
        assert (cell["whole"], cell["size"] >= 12, cell["contrast"] > 7) == (True, True, True)
        for other in cells[:at]:
            edges = ("left", "right"), ("top", "bottom")
            assert min(min(cell[end], other[end]) - max(cell[start], other[start]) for start, end in edges) < 1
    assert page.locator(".tree").first.evaluate("tree => tree.scrollWidth <= tree.clientWidth")


def saved(folder, *words, **changes):
    """A page of one tree, in which each word hangs from the next."""
    cells = (f"{word}/NOUN/{(at + 2) % (len(words) + 1)}/nsubjpass" for at, word in enumerate(words))
    [tree] = parse_conllu(conllu(" ".join(cells)).split("\n"), "test")
    (folder / "page.html").write_text("".join(html_page([replace(tree, **changes)], True)), encoding="utf-8")
    return (folder / "page.html").as_uri()


def test_the_page_draws_trees_steps_and_keywords_and_repeats_with_its_seed(cli, trained, visit, tmp_path):
    arguments = "-n", 2, "--keyword", MARKUP, "--min-length", 6, "--max-length", 6, "--seed", 1, "--format", "html"
    first, second = (cli("generate", trained("wordgraph"), *arguments).out for _ in range(2))
    assert first == second
    (tmp_path / "page.html").write_text(first, encoding="utf-8")
    page = visit((tmp_path / "page.html").as_uri())
    for place in ("h2", ".tree"):
        expect(page.locator(f"{place} .keyword")).to_have_text([MARKUP] * 2, ignore_case=True)
    assert page.locator(".tree .keyword").first.evaluate("word => getComputedStyle(word).fontWeight") == "700"
    expect(page.locator("li:visible")).to_have_count(6)
    page.locator("summary").last.click()
    expect(page.locator("li:visible")).to_have_count(12)
    assert (page.locator(".arc").count(), page.locator("img").count()) == (12, 0)


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("words", [["wonderful"] * 28, ["a", "x" * 60, "b"], ["It", "is"]], ids=["28", "long", "2"])
def test_a_tree_is_whole_and_legible(visit, tmp_path, screen, words):
    width, media = SCREENS[screen]
    page = visit(saved(tmp_path, *words), viewport={"width": width, "height": 800}, color_scheme="dark")
    page.emulate_media(media=media, color_scheme="light" if media == "print" else "dark")
    assert_legible(page, len(words))


@pytest.mark.parametrize(("words", "order"), [("a b c", 1), ("\u05d0 \u05d1 \u05d2", -1)], ids=["latin", "hebrew"])
def test_arcs_join_their_words_in_the_direction_of_the_script(visit, tmp_path, words, order):
    page = visit(saved(tmp_path, *words.split()))
    middles = [(box["left"] + box["right"]) / 2 for box in page.locator(".word").evaluate_all(MEASURE)]
    assert middles == sorted(middles)[::order]
    for arc, ends in zip(page.locator(".arc").evaluate_all(MEASURE), pairwise(middles), strict=False):
        assert [arc["left"], arc["right"]] == pytest.approx(sorted(ends), abs=8)


def test_a_request_gives_sentences_their_files_and_the_command_that_repeats_them(cli, demo, visit):
    page = visit(demo)
    write(page, Keywords=f"ice cream, 1,000,{MARKUP}", Lemmas="fox", Most_words="12")
    expect(page.get_by_role("radio")).to_have_count(5)
    for place in (".sentence", ".tree"):
        keywords = " ".join(page.locator(f"{place} .keyword").all_inner_texts()).lower()
        assert all(each in keywords for each in ("ice cream", "1,000", MARKUP, "fox"))
    assert page.locator('img[src^="x"]').count() == 0

    _, *arguments = shlex.split(page.locator(".command textarea").input_value())
    listed = [text.strip() for text in page.locator(".sentences label").all_inner_texts()]
    assert cli(*arguments).out.splitlines() == listed
    for name, format in (("Text", "text"), ("CSV", "csv"), ("CoNLL-U", "conllu")):
        with page.expect_download() as download:
            page.get_by_text(f"Download {name}").click()
        assert download.value.path().read_bytes().decode() == cli(*arguments, "--format", format).out

    other = visit(demo)
    write(other, Keywords=f"ice cream, 1,000,{MARKUP}", Lemmas="fox", Most_words="12", Seed=arguments[-1])
    expect(other.locator(".sentences label")).to_have_text(listed)
    other.get_by_role("radio").nth(3).click()
    expect(other.locator(".sentence")).to_have_text(listed[3])


@pytest.mark.parametrize("screen", SCREENS)
def test_the_slider_goes_back_through_a_long_trees_growth_in_the_dark(demo, visit, screen):
    width, media = SCREENS[screen]
    page = visit(demo, viewport={"width": width, "height": 800}, color_scheme="dark")
    write(page, Fewest_words="4", Most_words="4")
    expect(page.locator(".word:visible")).to_have_count(4)
    expect(page.locator(".arcs")).to_have_css("writing-mode", "horizontal-tb")
    write(page, Fewest_words="28", Most_words="28", Seed="1")
    expect(page.locator(".word:visible")).to_have_count(28)
    page.get_by_label("range slider for Words grown").fill("3")
    expect(page.locator(".word:visible")).to_have_count(3)
    expect(page.locator(".newest")).to_have_count(1)
    page.emulate_media(media=media)
    assert_legible(page, 28)


def test_the_latest_press_counts(demo, visit):
    page = visit(demo)
    write(page, Keywords="pond", Fewest_words="60")
    write(page, Keywords="quokka", Fewest_words="")
    expect(page.locator(".sentence .keyword").first).to_have_text("quokka", ignore_case=True)


def test_a_refusal_looks_like_one_and_takes_the_old_sentences_away(demo, visit):
    page = visit(demo)
    write(page, Keywords="pond")
    expect(page.locator(".sentence")).to_be_visible()
    write(page, Keywords="a, b, c, d, e, f, g")
    expect(page.locator(".alert")).to_contain_text("at most 6 keywords")
    expect(page.locator(".alert")).to_have_css("border-left-color", "rgb(209, 36, 47)")
    expect(page.locator(".sentence, .sentences:visible")).to_have_count(0)
    write(page, Keywords="pond", Seed="one")
    expect(page.get_by_role("alert").filter(has_text="Seed must be a whole number")).to_be_visible()


def test_each_model_has_its_own_controls_and_an_example_fills_them(demo, visit):
    page = visit(demo)
    expect(page.get_by_role("textbox", name="Pattern")).to_be_hidden()
    page.get_by_role("textbox", name="Keywords").fill("hidden, and so not asked for")
    choose(page, "grammargan-imdb", "with tags but no trees")
    expect(page.get_by_role("textbox", name="Keywords")).to_be_hidden()
    write(page, Pattern="The NN is JJ .")
    expect(page.locator(".tag")).to_have_text(["DT", "NN", "VBZ", "JJ", "."])

    page.get_by_text("waste of time").click()
    expect(page.get_by_text("It is tiny and fast")).to_be_visible()
    page.get_by_label("Label", exact=True).click()
    page.get_by_role("option", name="neg").click()
    write(page)
    expect(page.locator(".sentence")).to_contain_text("waste of time", ignore_case=True)
    expect(page.locator(".command textarea")).to_have_value(re.compile("wordgraph-imdb .* --label neg"))


def test_the_papers_model_writes_too(trained, visit):
    with served(trained("wordgraph-paper")) as url:
        write(page := visit(url))
        expect(page.locator(".arc.root")).to_have_count(1)


def test_a_port_that_is_taken_gets_advice(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli("demo", "--port", taken.getsockname()[1]).refused("is taken", "--port")


def test_a_press_before_the_page_has_settled_has_the_models_own_temperature(trained):
    assert Page(str(trained("wordgraph"))).fields["temperature"].value == 0.9
