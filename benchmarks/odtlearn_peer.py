"""StrongTree on HiGHS beside ODTlearn on CBC, with 20 s for each case.

ODTlearn runs in its own environment: `python benchmarks/odtlearn_peer.py PATH_TO_ITS_PYTHON`.
"""

import json
import subprocess
import sys
import warnings
from functools import partial

import pandas as pd

from _timing import reference, seconds

NAMES = ["monk1", "monk3", "hayes-roth", "house-votes-84", "breast-cancer", "balance-scale"]
KINDS = ["FlowOCT", "BendersOCT"]


def run(model, name):
    X = reference(f"strongtree/{name}.csv.gz")
    y = X.pop("target").to_numpy()
    time = seconds(partial(model.fit, X, y))
    return {"correct": int((model.predict(X) == y).sum()), "seconds": round(time, 1)}


def run_peer(kind, name, depth):
    from odtlearn import flow_oct

    model = getattr(flow_oct, kind)(solver="cbc", depth=int(depth), time_limit=20, verbose=False)
    result = run(model, name)
    print(json.dumps(result | {"proved": model._solver.model.status.name == "OPTIMAL"}))


def main(peer_python):
    import fair_odt_plugins

    results = {}
    for name in NAMES:
        for depth in (2, 3):
            for kind in KINDS:
                command = [peer_python, __file__, "--peer", kind, name, str(depth)]
                done = subprocess.run(command, capture_output=True, text=True)
                lines = [line for line in done.stdout.splitlines() if line.startswith('{"correct')]
                failed = {"correct": 0, "proved": False}
                results[name, depth, f"ODTlearn {kind}"] = json.loads(lines[0]) if lines else failed
                for accelerate in (False, True):
                    model = getattr(fair_odt_plugins, kind)(
                        depth=depth, solver="highs", time_limit=20, accelerate=accelerate
                    )
                    results[name, depth, f"{kind} accelerate={accelerate}"] = run(model, name) | {
                        "proved": model.status_ == "optimal"
                    }
    table = pd.DataFrame(results).T.infer_objects()
    correct = table["correct"].unstack()
    print(correct.to_string())
    peer_best = correct[[f"ODTlearn {kind}" for kind in KINDS]].max(axis=1)
    summary = {
        "proved, of 12": table["proved"].unstack().sum(),
        "at least ODTlearn's best": correct.ge(peer_best, axis=0).sum(),
        "longest fit, s": table["seconds"].unstack().max(),
    }
    print(pd.DataFrame(summary).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_peer(*sys.argv[2:]) if sys.argv[1] == "--peer" else main(sys.argv[1])
