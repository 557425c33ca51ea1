"""The code in the docs and the examples runs as written. `make docs` selects these."""

import re
import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.docs
ROOT = Path(__file__).parents[1]
CODE = {
    page.name: "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
# `make demo` is the long tour, and is not repeated here.
EXAMPLES = sorted(path.name for path in (ROOT / "examples").glob("*.py") if path.stem != "demo")

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
NUMBER = re.compile(r"\d+\.\d+")
# Another version of a library may fit a slightly different model, which moves a few decisions.
TOLERANCE = 0.01


@pytest.mark.parametrize("page", [name for name, code in CODE.items() if code])
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(compile(CODE[page], page, "exec"), {})
    assert capsys.readouterr().out


def words_and_decimals(text):
    """A table's padding depends on its figures, so spacing is not compared."""
    return NUMBER.sub("#", text).split(), [float(number) for number in NUMBER.findall(text)]


def test_the_tutorial_shows_what_each_step_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    steps = re.findall(r"```python\n(.*?)```\s*```text\n(.*?)```", TUTORIAL, re.DOTALL)
    assert len(steps) == TUTORIAL.count("```python") > 0
    variables = {}
    for code, shown in steps:
        exec(code, variables)
        words, decimals = words_and_decimals(capsys.readouterr().out)
        shown_words, shown_decimals = words_and_decimals(shown)
        assert words == shown_words
        assert decimals == pytest.approx(shown_decimals, abs=TOLERANCE)


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [example])
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    assert "Asked: " in capsys.readouterr().out
