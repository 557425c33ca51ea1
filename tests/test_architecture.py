"""What docs/architecture.md promises of imports. import-linter checks the layers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ADAPTERS = Path(__file__).parents[1] / "adapters"


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_adapters_use_nothing_private_of_the_core_or_of_another_object():
    found = []
    for path in ADAPTERS.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            names = []
            if isinstance(node, ast.ImportFrom) and "fair_odt_plugins" in (node.module or ""):
                names = [*node.module.split("."), *(alias.name for alias in node.names)]
            elif isinstance(node, ast.Import):
                names = [part for alias in node.names for part in alias.name.split(".")]
            elif isinstance(node, ast.Attribute) and node.attr not in ("_replace", "_asdict"):
                names = [node.attr] * (ast.unparse(node.value) not in ("self", "super()"))
            found += [f"{path.name}:{node.lineno} {name}" for name in names if is_private(name)]
    assert found == []


def test_no_import_runs_in_a_circle():
    graph = grimp.build_graph("fair_odt_plugins", "fair_odt_adapters", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 50
