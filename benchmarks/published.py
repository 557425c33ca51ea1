"""The objective values that Aghaei, Gómez and Vayanos published, reproduced."""

import sys
import time
import warnings
from collections import Counter

from sklearn.model_selection import train_test_split

from _timing import reference
from fair_odt_plugins import BendersOCT, FlowOCT, OptimalTreeClassifier

SMALL = ["soybean-small", "monk1", "monk2", "monk3", "hayes-roth"]


def reproduce(model, published):
    """How each run compares with the published value. A bound below that is an error."""
    tally = Counter()
    for (name, seed), cases in published.groupby(["dataset", "seed"]):
        frame = reference(f"strongtree/{name}.csv.gz")
        rest, _ = train_test_split(frame, test_size=0.25, random_state=seed)
        train, _ = train_test_split(rest, test_size=0.33, random_state=seed)
        X, y = train.drop(columns="target"), train["target"]
        for case in cases.to_dict("records"):
            model.set_params(depth=case["depth"], _lambda=case["lambda"]).fit(X, y)
            lead = model.objective_value_ - case["objective"]
            verdict = "equal" if abs(lead) < 1e-4 else "better" if lead > 0 else "worse"
            if model.objective_bound_ < case["objective"] - 1e-4:
                verdict = "BOUND BELOW"
            if verdict == "BOUND BELOW" or (case["proved"] and verdict == "better"):
                print(f"  {case}: ours is {model.objective_value_:g}\n{model.tree_}")
            tally[
                "published as proved" if case["proved"] else "published as open",
                verdict,
                model.status_,
            ] += 1
    for key, count in sorted(tally.items()):
        print(f"  {count:5} {', '.join(key)}")


def search():
    print("OptimalTreeClassifier on every row")
    start = time.perf_counter()
    reproduce(OptimalTreeClassifier(), reference("strongtree-published.csv"))
    print(f"  {time.perf_counter() - start:.0f} s in all")


def strongtree():
    published = reference("strongtree-published.csv").query("depth == 2 and dataset in @SMALL")
    sample = published.groupby("dataset").sample(2, random_state=0)
    for kind in (FlowOCT, BendersOCT):
        for solver in ("highs", "auto"):
            print(
                f"{kind.__name__}(solver={solver!r}, accelerate=False), two rows of each data set"
            )
            reproduce(kind(solver=solver, accelerate=False), sample)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["search", "strongtree"]:
        globals()[part]()
