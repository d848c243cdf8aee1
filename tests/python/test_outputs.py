"""Opens mynah's outputs in the programs that they are for: a browser, LaTeX, and Markdown, CSV and JUnit readers."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
MYNAH = os.environ.get("MYNAH", ROOT / "target/release/mynah")
LABEL = "=1<b>&amp;_a_%|</script><img src=x onerror=alert(1)>"
ENV = "[x] #$^~\\{*y*"
SUITE = f"""
name = "a <i>&"
description = {json.dumps(LABEL)}
seeds = 3
eval.episodes = 5
curves = {{ points = 4, episodes = 2 }}
expect.gail.success_rate.min = 2

[[grid]]
envs = [{json.dumps(ENV)}]
algorithms = [{json.dumps(LABEL)}, "gail"]
experts = ["balance"]
demos = [2, 10]

[envs.{json.dumps(ENV)}]
base = "CartPole-v0"

[algorithms]
{json.dumps(LABEL)} = {{ base = "bc", updates = 200 }}
gail.steps = 8000

[[table]]
name = "paper_1"
caption = {json.dumps(LABEL)}
rows = ["env", "demos"]
columns = ["algorithm"]
metrics = ["return_mean"]
difference = ["gail", {json.dumps(LABEL)}]
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    (folder / "suite.toml").write_text(SUITE)
    outcome = subprocess.run([MYNAH, "check", folder / "suite.toml", "--out", folder / "out"], capture_output=True)
    assert outcome.returncode == 1, outcome.stderr
    return folder / "out"


@pytest.fixture(params=[1400, 375], ids=["wide", "narrow"])
def page(request, out):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": request.param, "height": 800})
        trouble = []
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
        page.goto((out / "report.html").as_uri())
        yield page
        browser.close()
    assert trouble == []


def test_the_page_opens_with_the_answer_and_keeps_labels_as_text(page):
    expect(page.locator("h1")).to_have_text("a <i>&")
    expect(page.locator(".sentences li").first).to_contain_text(f"{LABEL} learned 1 of 1 task")
    expect(page.locator(".sentences")).to_be_in_viewport()
    expect(page.locator("#plots figure").first).to_contain_text(LABEL)
    assert page.locator("img, h1 i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_tables_sort_by_number_and_filter(page):
    demos = page.locator("#table-summary tbody tr:visible td:nth-child(3)")
    heading = page.locator("#table-summary th", has_text="Demos")
    heading.click()
    expect(demos).to_have_text(["2", "2", "10", "10"])
    heading.click()
    expect(demos).to_have_text(["10", "10", "2", "2"])
    page.fill("#filter", "GAIL")
    expect(demos).to_have_text(["10", "2"])
    expect(page.locator("#runs tbody tr")).to_have_count(6)
    page.fill("#filter", "no such thing")
    expect(page.locator("#plots figure:visible")).to_have_count(0)


def test_a_run_opens_with_its_curves_diagnostics_and_settings(page):
    page.fill("#filter", "gail demos=10 seed=2")
    page.locator("#runs tbody button").click()
    dialog = page.locator("dialog")
    expect(dialog.locator("h2")).to_have_text(f"{ENV}/gail/expert=balance/demos=10/seed=2")
    for text in ("return mean", "discriminator accuracy", "kl", "entropy", "value loss"):
        expect(dialog.get_by_text(text, exact=True)).to_be_visible()
    expect(dialog).to_contain_text("steps = 8000")
    assert "NaN" not in dialog.inner_html()
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()


def test_the_replay_plays_pauses_and_seeks(page, folder):
    grid = "grid = [{ envs = 'Landing-v0', algorithms = 'bc', demos = 2 }]"
    folder.run(f"seeds = 1\neval.episodes = 3\ncurves.points = 0\n{grid}")
    page.goto((folder / "out/report.html").as_uri())
    replay = page.locator("#replay-0")
    button, clock, dot = replay.locator("button"), replay.locator("output"), replay.locator("circle").first
    landed = dot.get_attribute("transform")
    replay.locator("input").fill("0")
    expect(clock).to_have_text("0.0 s")
    start = dot.get_attribute("transform")
    button.click()
    expect(clock).to_have_text(re.compile(r"^[1-9]"))
    button.click()
    expect(button).to_have_text("Play")
    assert len({start, dot.get_attribute("transform"), landed}) == 3
    assert "NaN" not in replay.inner_html()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def compile_latex(tables, folder):
    inputs = "".join(f"\\input{{{path}}}\\clearpage\n" for path in tables)
    preamble = "\\documentclass{article}\\usepackage{booktabs,graphicx}"
    (folder / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{inputs}\\end{{document}}\n")
    outcome = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=folder, capture_output=True, input=b"")
    assert outcome.returncode == 0, outcome.stdout[-1500:]
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, text=True)


def test_latex_compiles_and_keeps_labels_as_text(out, tmp_path):
    text = compile_latex(sorted(out.glob("tables/*.tex")), tmp_path)
    assert "=1<b>&amp;" in text and "%|</script><img" in text and "[x] #$" in text


def test_every_committed_table_compiles(tmp_path):
    assert "Normalised score" in compile_latex(sorted(ROOT.glob("results/*/tables/*.tex")), tmp_path)


@pytest.mark.parametrize("name", ["report.md", "tables/summary.md", "check.md"])
def test_markdown_keeps_labels_as_text(out, name):
    rendered = MarkdownIt("commonmark").enable("table").render((out / name).read_text())
    cells = [html.unescape(cell) for cell in re.findall("<td[^>]*>([^<]*)</td>", rendered)]
    assert any(cell.startswith(ENV) for cell in cells) and (name == "check.md" or LABEL in cells)
    assert not re.search("<(b|i|em|script|img src=x)[> ]", rendered)


def test_no_csv_cell_is_a_formula(out):
    cells = {cell for path in out.rglob("*.csv") for row in csv.reader(path.read_text().splitlines()) for cell in row}
    assert f"'{LABEL}" in cells
    assert [cell for cell in cells if re.match("[=+@]|-[^0-9]", cell)] == []


def test_svg_and_junit_are_well_formed(out):
    assert any(LABEL in "".join(ET.parse(path).getroot().itertext()) for path in list(out.glob("plots/*.svg")))
    [suite] = JUnitXml.fromfile(str(out / "check.xml"))
    assert (suite.name, suite.tests, suite.failures) == ("a <i>&", 2, 2)
    assert [case.is_passed for case in suite] == [False, False]
