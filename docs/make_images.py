"""Make the manual's pictures, by running the code on its pages.

Run `python docs/make_images.py` with the `all` extra installed and Chromium or Chrome on PATH.
"""

import contextlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).resolve().parent
IMAGES = DOCS / "images"

# The code on each of these pages ends by drawing the picture that has the page's name.
PAGES = (
    "randomized-thresholds",
    "reject-option",
    "score-adjustment",
    "segment-thresholds",
    "leaf-relabelling",
)
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
SCREEN = "1100,900"

# A small palette keeps each file under 80 KB, and is enough for text and flat colours.
COLOURS = 64


def run_page(page: Path) -> dict:
    """Run a page's code, and return its variables."""
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    variables = {}
    exec(compile("\n".join(blocks), page.name, "exec"), variables)
    return variables


def find_browser() -> str:
    for name in BROWSERS:
        if path := shutil.which(name):
            return path
    raise SystemExit(f"The report's picture needs one of {', '.join(BROWSERS)} on PATH.")


def take_screenshot(browser: str, page: Path, picture: Path) -> None:
    command = [
        browser,
        "--headless",
        "--no-sandbox",  # The sandbox cannot start in a container, and the page is our own.
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--hide-scrollbars",
        f"--user-data-dir={page.parent / 'profile'}",
        f"--window-size={SCREEN}",
        f"--screenshot={picture}",
        page.as_uri(),
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=120)


def compress(picture: Path) -> None:
    with Image.open(picture) as image:
        small = image.convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    small.save(picture, optimize=True)


def main() -> None:
    browser = find_browser()
    plt.switch_backend("agg")
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in PAGES:
            run_page(DOCS / f"{name}.md")
            picture = IMAGES / f"{name}.png"
            plt.savefig(picture, dpi=110, bbox_inches="tight")
            plt.close("all")
            compress(picture)

        review = run_page(DOCS.parent / "README.md")["review"]
        review.to_html("report.html")
        picture = IMAGES / "report.png"
        take_screenshot(browser, Path("report.html").resolve(), picture)
        compress(picture)


if __name__ == "__main__":
    main()
