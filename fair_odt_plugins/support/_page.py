"""What the HTML pages share: the template engine, pictures and the cells of a table."""

import base64
import io
import platform
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._optional import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PACKAGES = ("fair-odt-plugins", "fairlearn", "aif360", "scikit-learn", "numpy", "scipy", "pandas")
_PIXELS_AN_INCH = 100


class Picture(NamedTuple):
    source: str
    pixels: int
    caption: str


def render_page(package: str, template: str, **values: object) -> str:
    """A template of the package, filled in. Every value is escaped, so users' text stays text."""
    jinja2 = require("jinja2", "plot")
    shared = jinja2.DictLoader({"page.html": (files(__package__) / "page.html").read_text("utf-8")})
    environment = jinja2.Environment(
        loader=shared, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.globals["versions"] = _versions()
    environment.filters["cell"] = _cell
    environment.filters["words"] = lambda name: str(name).replace("_", " ")
    environment.filters["sentence"] = lambda text: text[:1].upper() + text[1:]
    environment.filters["extract"] = lambda key, mapping: mapping[key]
    source = (files(package) / template).read_text("utf-8")
    return environment.from_string(source).render(**values)


def picture(draw: Callable[["Figure"], object], caption: str) -> Picture:
    """Drawn off screen, so that no window opens and pyplot is left alone."""
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained")
    data = io.BytesIO()
    # Text stays text, so that the reader's own fonts show names in any script.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "report"}
    with require("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        draw(figure)
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(data, format="svg", metadata=no_metadata)
    source = "data:image/svg+xml;base64," + base64.b64encode(data.getvalue()).decode()
    return Picture(source, int(figure.get_figwidth() * _PIXELS_AN_INCH), caption)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else str(value)
    if np.isnan(value):
        return "n/a"
    return f"{value:.4f}" if abs(value) < 1000 else f"{value:,.0f}"


def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
