import subprocess
import sys

import pytest

from fair_odt_adapters import available_methods, load_method


def test_every_registered_method_loads():
    methods = available_methods()
    for toolkit in ("fairlearn", "aif360"):
        assert {"reject_option", "randomized_thresholds", "leaf_relabelling"} <= {*methods[toolkit]}
        assert all(hasattr(load_method(toolkit, name), "fit") for name in methods[toolkit])
    with pytest.raises(ValueError, match="not registered"):
        load_method("fairlearn", "magic")


def test_another_package_can_register_one(tmp_path, monkeypatch):
    record = tmp_path / "other-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: other\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[fair_odt_adapters.methods]\nfairlearn.other = sklearn.dummy:DummyClassifier\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "other" in available_methods()["fairlearn"]
    assert load_method("fairlearn", "other").__name__ == "DummyClassifier"


def test_importing_loads_no_optional_package_and_no_compiler():
    program = (
        "import sys, fair_odt_plugins, fair_odt_adapters.fairlearn;"
        "print({'numba', 'aif360', 'gurobipy', 'highspy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
