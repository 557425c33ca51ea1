"""Run the README's examples and each method with no extras. Takes the README's path."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import compare
from fair_odt_plugins import BendersOCT, load_rule, save_rule

assert not any(find_spec(name) for name in ("aif360", "gurobipy", "matplotlib", "dask"))
# Later blocks use the first one's data, so they share their variables.
variables = {}
for block in re.findall(r"```python\n(.*?)```", Path(sys.argv[1]).read_text("utf-8"), re.DOTALL):
    if "from aif360" not in block:
        exec(block, variables)

X = np.random.default_rng(0).integers(2, size=(300, 5))
y, groups = X[:, 0] | (X[:, 1] & X[:, 2]), X[:, 3]
tree = BendersOCT().fit(X, y)
assert (tree.solver_, tree.status_) == ("highs", "optimal")
save_rule(tree.tree_, "tree.json")
assert (load_rule("tree.json").predict(X) == tree.predict(X)).all()

result = compare(DecisionTreeClassifier(), X, y, sensitive_features=groups, tol=0.2, verbose=False)
errors = result.table["error"].dropna()
assert len(errors) == 3 and errors.str.contains("pip install aif360").all(), errors
