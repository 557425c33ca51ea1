"""A Griffe extension that makes the API reference show what `help()` shows.

Griffe reads the source without running it, so it misses the entries that `shared_entries` fills in,
and the docstrings that methods inherit. It also takes the first of ``{"a", "b"}`` for the default,
whatever the signature says.
"""

import dataclasses
import inspect
import re
from collections.abc import Callable

import griffe

_ENTRY_HEADING = re.compile(r"^(\*{0,2}\w+) : (.+?)(?:, default=.+|, optional)?$", re.MULTILINE)
_SEE_ALSO_ENTRY = re.compile(r"^([\w.]+) :", re.MULTILINE)


class RuntimeDocstrings(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, loader: griffe.GriffeLoader, **_: object) -> None:
        _use_runtime_docstring(cls, loader)

    def on_function(
        self, *, func: griffe.Function, loader: griffe.GriffeLoader, **_: object
    ) -> None:
        if not func.name.startswith("_"):
            _use_runtime_docstring(func, loader)


def _use_runtime_docstring(source: griffe.Object, loader: griffe.GriffeLoader) -> None:
    # A Protocol under TYPE_CHECKING, or a class inside a function, cannot be imported.
    try:
        runtime = griffe.dynamic_import(source.path)
    except ImportError:
        return
    text = inspect.getdoc(runtime)
    if not text:
        return
    # mkdocstrings parses with the options in mkdocs.yml, which it has given to the loader.
    source.docstring = griffe.Docstring(
        text, parent=source, parser=loader.docstring_parser, parser_options=loader.docstring_options
    )
    for section in source.docstring.parsed:
        if isinstance(section, griffe.DocstringSectionParameters):
            _keep_written_types(section, text, "Parameters")
            for parameter in section.value:
                parameter.default = _default(runtime, parameter.name)
        elif isinstance(section, griffe.DocstringSectionAttributes):
            _keep_written_types(section, text, "Attributes")
        elif isinstance(section, griffe.DocstringSectionAdmonition) and section.title == "See Also":
            # As a list, because Markdown would run the lines together.
            section.value.contents = _SEE_ALSO_ENTRY.sub(r"- `\1`:", section.value.contents)


def _keep_written_types(section: griffe.DocstringSection, text: str, title: str) -> None:
    """Griffe reads a type as Python, which turns "array-like" into "array - like"."""
    _, _, from_section_on = text.partition(f"{title}\n---")
    types: dict[str, str] = {}
    for name, written in _ENTRY_HEADING.findall(from_section_on):
        types.setdefault(name, written)
    for entry in section.value:
        entry.annotation = types.get(entry.name, entry.annotation)


def _default(runtime: Callable[..., object], name: str) -> str | None:
    """A parameter's default as Python code, or None if it is required."""
    parameter = inspect.signature(runtime).parameters.get(name)
    if parameter is None or parameter.default is parameter.empty:
        return None
    if dataclasses.is_dataclass(runtime):
        for field in dataclasses.fields(runtime):
            if field.name == name and field.default_factory is not dataclasses.MISSING:
                return repr(field.default_factory())
    return repr(parameter.default)
