"""No work starts once the time is up. The work is counted, so that nothing here is timed."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from fair_odt_plugins import MinimumRate, OptimalTreeClassifier
from fair_odt_plugins.support import Deadline

rng = np.random.default_rng(0)
X = rng.random((400, 8))
Y = (X[:, 0] + X[:, 1] + rng.normal(0, 0.2, 400) > 1) * 1


class Counting(OptimalTreeClassifier):
    """Counts its searches, each of which moves the clock on by a minute."""

    searches = 0

    def _optimise(self, task, progress):
        outcome = super()._optimise(task, progress)
        Counting.searches += 1
        return outcome


@pytest.fixture(autouse=True)
def slow_searches(drive_clock):
    Counting.searches = 0
    drive_clock(lambda: 60 * Counting.searches)


def test_sizes_that_time_does_not_reach_get_the_best_tree_so_far():
    with pytest.warns(ConvergenceWarning) as caught:
        sizes = Counting(depth=8, time_limit=170).fit_sizes(X, Y)
    assert Counting.searches == 3 and len(caught) == 1
    assert list(sizes) == list(range(256))
    for most in (3, 255):
        model = sizes[most]
        assert (model.max_splits, model.status_) == (most, "time_limit")
        assert (model.predict(X) == Y).sum() == model.objective_value_ == sizes[2].objective_value_
        assert model.objective_bound_ >= OptimalTreeClassifier().fit(X, Y).objective_value_


def test_sizes_stop_when_time_runs_out_before_any_is_feasible():
    floors = [MinimumRate(rate, 0.6) for rate in ("true_positive_rate", "true_negative_rate")]
    model = Counting(depth=8, constraints=floors, time_limit=0)
    with pytest.raises(TimeoutError, match="Raise that limit"):
        model.fit_sizes(X, Y, sensitive_features=X[:, 7] > 0.5)
    assert Counting.searches <= 2


def test_refinement_ends_with_one_last_search():
    with pytest.warns(ConvergenceWarning):
        model = Counting(depth=2, max_thresholds=1, time_limit=90).fit(X, Y)
    assert Counting.searches == 3 and (model.predict(X) == Y).sum() == model.objective_value_


def test_compiling_does_not_count_as_working_time():
    deadline = Deadline.after(100)
    with deadline.part(0.5).paused():
        Counting.searches += 1
    assert deadline.seconds_left == 100
    Counting.searches += 1
    assert (deadline.seconds_left, deadline.seconds_used) == (40, 60)
