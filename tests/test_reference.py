"""The API reference is complete, and says what the signatures say. `make docs` selects these."""

import dataclasses
import html
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.docs
ROOT = Path(__file__).parents[1]
API = (ROOT / "docs" / "api.md").read_text("utf-8")
LISTED = re.findall(r"^::: (\S+)", API, re.MULTILINE)
# The classes of which the reference shows only some members. The others are for the library.
MEMBERS = dict(re.findall(r"^::: (\S+)\n +options:\n +members: \[(.*)\]", API, re.MULTILINE))
REQUIRED = inspect.Parameter.empty


def is_ours(function):
    module = getattr(inspect.unwrap(function), "__module__", None) or ""
    return module.startswith("fair_odt_")


def with_methods(path):
    """What api.md lists under this path, and the public methods that are ours."""
    listed = pkgutil.resolve_name(path)
    found = {path: listed}
    if inspect.isclass(listed):
        for name, method in inspect.getmembers(listed, inspect.isroutine):
            is_shown = name in MEMBERS[path].split(", ") if path in MEMBERS else name[0] != "_"
            if is_shown and is_ours(method):
                found[f"{path}.{name}"] = method
    return found


def defaults_of(target):
    """Each parameter's default or REQUIRED, under its name in a docstring, such as "**options"."""
    is_exception = inspect.isclass(target) and issubclass(target, BaseException)
    if is_exception and not is_ours(target.__init__):
        return {}
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    defaults = {}
    for name, parameter in inspect.signature(target).parameters.items():
        is_private = name.startswith("_") and name != "_lambda"  # The trees' penalty is public.
        if name != "self" and not is_private:
            defaults[stars.get(parameter.kind, "") + name] = parameter.default
    if dataclasses.is_dataclass(target):
        for field in dataclasses.fields(target):
            if field.name in defaults and field.default_factory is not dataclasses.MISSING:
                defaults[field.name] = field.default_factory()
    return defaults


def is_default(code, default):
    """Whether the code stands for this default. 0 is not False, and None states no default."""
    if code is None or default is REQUIRED:
        return code is None and default is REQUIRED
    if code == repr(default):
        return True
    try:
        value = eval(code, {"np": np})
    except (NameError, SyntaxError):
        return False
    return value == default and isinstance(value, bool) == isinstance(default, bool)


def sections_of(target):
    """The text under each numpydoc heading."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(target) or "", flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def entries_of(section):
    """Each entry's type and text, by what stands before its colon."""
    entries = {}
    for entry in re.split(r"^(?=\S)", section, flags=re.MULTILINE)[1:]:
        heading, _, text = entry.partition("\n")
        name, _, kind = heading.partition(" : ")
        entries[name] = (kind, text.strip())
    return entries


def parameter_faults(target):
    sections = sections_of(target)
    parameters = entries_of(sections.get("Parameters", ""))
    attributes = entries_of(sections.get("Attributes", ""))
    defaults = defaults_of(target)
    # The fields of a result, which users read and do not pass, may be listed as attributes.
    is_record = dataclasses.is_dataclass(target) or hasattr(target, "_fields")
    documented = attributes | parameters if is_record else parameters

    for name in defaults:
        if name not in documented:
            yield f"{name} has no entry of its own"
    for name, (kind, _) in parameters.items():
        _, has_default, stated = kind.partition("default=")
        if name not in defaults:
            yield f"the entry {name!r} is not one parameter"
        elif has_default and not is_default(stated, defaults[name]):
            yield f"{name} states default={stated}, but has {defaults[name]!r}"
    for name in attributes:
        if not name.isidentifier():
            yield f"the entry {name!r} is not one attribute"
    for name, (_, text) in (attributes | parameters).items():
        if not text:
            yield f"{name} has no description"
        if re.search(r"\bAs\s+in\b", text):
            yield f'{name} says "As in"'


def section_faults(target, is_listed):
    needed = ["See Also", "Examples"] if is_listed else []
    if not inspect.isclass(target):
        returned = inspect.signature(target).return_annotation
        if returned not in (None, "None"):
            needed.append("Returns")
    sections = sections_of(target)
    return [f"no {title}" for title in needed if title not in sections]


@pytest.mark.parametrize("path", LISTED)
def test_the_docstrings_are_complete_and_state_the_real_defaults(path):
    faults = []
    for name, target in with_methods(path).items():
        found = [*parameter_faults(target), *section_faults(target, is_listed=name == path)]
        faults += [f"{name}: {fault}" for fault in found]
    assert not faults, "\n".join(faults)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The HTML of each class and function in the built reference, by its path."""
    site = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--quiet", "--site-dir", site]
    subprocess.run(command, cwd=ROOT, check=True)
    page = (site / "api" / "index.html").read_text("utf-8")
    parts = re.split(r'<h\d id="([^"]+)"', re.sub(r"\s+", " ", page))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def shown_defaults(markup):
    """Each name in the table of parameters, with the default that is shown for it, or None."""
    _, _, from_table_on = markup.partition(">Parameters:</th>")
    table, _, _ = from_table_on.partition("</table>")
    shown = {}
    for name, heading in re.findall(r"<b><code>(.+?)</code></b>(.*?)<div", table):
        default = re.search(r"default: <code>(.*?)</code>", heading)
        shown[name] = html.unescape(re.sub(r"<.*?>", "", default[1])) if default else None
    return shown


@pytest.mark.parametrize("path", LISTED)
def test_the_built_reference_has_every_entry_with_the_real_default(path, built):
    assert path in built
    faults = []
    for name, target in with_methods(path).items():
        shown = shown_defaults(built.get(name, ""))
        written = entries_of(sections_of(target).get("Parameters", ""))
        for parameter, default in defaults_of(target).items():
            if parameter in written and parameter not in shown:
                faults.append(f"{name}: {parameter} is in help(), but is not shown")
            if parameter in shown and not is_default(shown[parameter], default):
                faults.append(f"{name}: {parameter} shows {shown[parameter]}, but has {default!r}")
    assert not faults, "\n".join(faults)
