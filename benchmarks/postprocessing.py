"""The post-processors beside ThresholdOptimizer and AIF360's reject option, and at scale."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer

from _timing import FirstColumn, peak_gigabytes, report, seconds, synthetic_scores
from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier, RejectOptionClassifier


def thresholds_beside_fairlearn():
    scores, y, groups = synthetic_scores(1_000_000, 2)
    times = []
    for kind, repeats in ((RandomizedThresholdClassifier, 5), (ThresholdOptimizer, 2)):
        model = kind(estimator=FirstColumn(), prefit=True, constraints="equalized_odds")
        times.append(
            seconds(partial(model.fit, scores[:, None], y, sensitive_features=groups), repeats)
        )
    print(f"thresholds, 1M scores: {times[0]:.3f} s; ThresholdOptimizer: {times[1]:.2f} s")
    report("  speed-up", times[1] / times[0], at_least=150)


def reject_option_beside_aif360():
    from aif360.algorithms.postprocessing import RejectOptionClassification
    from aif360.datasets import BinaryLabelDataset

    from fair_odt_adapters.aif360 import RejectOptionPostprocessing

    scores, y, groups = synthetic_scores(10_000, 2)
    frame = pd.DataFrame({"y": y, "g": groups})
    true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["g"])
    pred = true.copy(deepcopy=True)
    pred.scores = scores[:, None]
    sides = [{"g": 0}], [{"g": 1}]
    ours = RejectOptionPostprocessing(
        *sides, tol=0.05, objective="balanced_accuracy_score", threshold="auto"
    )
    mine = seconds(partial(ours.fit, true, pred), 5)
    theirs = seconds(partial(RejectOptionClassification(*sides).fit, true, pred))
    print(f"reject option, 10,000 scores: {mine:.4f} s; AIF360: {theirs:.1f} s")
    report("  speed-up", theirs / mine, at_least=200)


def scaling(model):
    times = []
    for rows in (1_000_000, 10_000_000):
        scores, y, groups = synthetic_scores(rows, 10)
        times.append(seconds(partial(model.fit, scores, y, sensitive_features=groups), 3))
    return np.array(times), peak_gigabytes()


if __name__ == "__main__":
    thresholds_beside_fairlearn()
    reject_option_beside_aif360()
    for model in (
        RandomizedThresholdClassifier("precomputed", constraints="equalized_odds"),
        RejectOptionClassifier("precomputed", threshold="auto"),
    ):
        # A process of its own, so that its peak memory is its own.
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            times, peak = pool.submit(scaling, model).result()
        print(f"{type(model).__name__}, ten groups, 1M and 10M scores: {times.round(2)} s")
        report("  time ratio", times[1] / times[0], at_most=15)
        report("  peak GB, whole process", peak, at_most=1.5)
