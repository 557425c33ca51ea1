"""A hundred million rows of Parquet in two small Dask workers, and serving one row a call."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer

from _timing import FirstColumn, peak_gigabytes, report, seconds, synthetic_scores
from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier, fit_lazy
from fair_odt_plugins import load_rule, predict_lazy, save_rule

NAMES = np.array(["north", "south", "east", "west", "centre"])
COLUMNS = {"score": "score", "label": "y", "sensitive_columns": "group"}


def thresholds():
    return RandomizedThresholdClassifier("precomputed", constraints="equalized_odds")


def part(number, rows=1_000_000):
    scores, y, groups = synthetic_scores(rows, len(NAMES), seed=number)
    ids = number * rows + np.arange(rows)
    return pd.DataFrame({"id": ids, "score": scores, "y": y, "group": NAMES[groups]})


def large():
    import dask.dataframe as dd
    from dask.distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster) as client,
    ):
        (source := Path(folder, "scores")).mkdir()
        for number in range(100):
            part(number).to_parquet(source / f"{number:03}.parquet")
        workers = client.run(os.getpid)

        start = time.perf_counter()
        rule = fit_lazy(thresholds(), dd.read_parquet(source), **COLUMNS).rule_
        fitted = time.perf_counter()
        decided = predict_lazy(rule, dd.read_parquet(source), score="score", ids="id")
        decided[["id", "group", "y", "decision"]].to_parquet(Path(folder, "decisions"))
        applied = time.perf_counter()
        print(f"100M rows: fit {fitted - start:.0f} s, apply and write {applied - fitted:.0f} s")
        assert workers == client.run(os.getpid), "a worker was restarted"
        report("  peak GB of a worker", max(map(peak_gigabytes, workers.values())), at_most=1)

        written = dd.read_parquet(Path(folder, "decisions"))
        rates = written.groupby(["group", "y"])["decision"].mean().compute().unstack()
        print(f"  equalized-odds gap of the written decisions: {np.ptp(rates, axis=0).max():.5f}")

        for rows in (100_000, 2_000_000):
            small = part(0, rows)
            exact = thresholds().fit(small["score"], small["y"], sensitive_features=small["group"])
            lazy = fit_lazy(thresholds(), dd.from_pandas(small, npartitions=4), **COLUMNS)
            loss = exact.rule_.objective_value - lazy.rule_.objective_value
            report(f"Objective lost to rounding on {rows:,} rows", loss, at_most=1e-4)


def serving():
    table = part(0, 20_000)
    X, fit = table[["score"]].to_numpy(), {"y": table["y"], "sensitive_features": table["group"]}
    peer = ThresholdOptimizer(estimator=FirstColumn(), prefit=True, constraints="equalized_odds")
    with tempfile.TemporaryDirectory() as folder:
        save_rule(thresholds().fit(X, **fit).rule_, Path(folder, "rule.json"))
        Path(folder, "peer.pickle").write_bytes(pickle.dumps(peer.fit(X, **fit)))
        subprocess.run([sys.executable, __file__, "--serve", folder], check=True)


def serve(folder):
    rule = load_rule(Path(folder, "rule.json"))
    peer = pickle.loads(Path(folder, "peer.pickle").read_bytes())
    rows = part(1, 500).to_dict("records")

    def ours(with_ids):
        for row in rows:
            ids = [row["id"]] if with_ids else None
            rule.predict([row["score"]], sensitive_features=[row["group"]], ids=ids)

    def theirs():
        for row in rows:
            peer.predict(np.array([[row["score"]]]), sensitive_features=[row["group"]])

    slow = seconds(theirs, 3) / len(rows)
    for with_ids in (False, True):
        fast = seconds(partial(ours, with_ids), 5) / len(rows)
        print(
            f"One row, ids={with_ids}: {fast * 1e6:.0f} µs; ThresholdOptimizer {slow * 1e6:.0f} µs"
        )
        report("  speed-up", slow / fast, at_least=20)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(sys.argv[2])
    else:
        for name in sys.argv[1:] or ["large", "serving"]:
            globals()[name]()
