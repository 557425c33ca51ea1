"""StrongTree's two estimators (Aghaei, Gómez and Vayanos, 2021)."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from ..columns import Candidates, binary_candidates
from ..fitting import FitOptions
from ..inputs import check_choice, check_flag
from ..solvers import SOLVERS, Settings
from ..support import MatrixLike, shared_entries
from ._base import OptimalTree
from ._entries import TREE_ENTRIES
from ._fair_base import FairOptimalTree
from ._prepared import Solved
from ._progress import Progress
from ._sample import Sample
from ._task import Outcome, Task
from .mip import BendersModel, FlowModel, TreeModel, solve_tree

if TYPE_CHECKING:
    import gurobipy

_NAMES = {"search": "the exact search", "gurobi": "Gurobi", "highs": "HiGHS"}


@dataclass(kw_only=True, eq=False, repr=False)
class _StrongTree(OptimalTree):
    """An optimal tree on binary columns, found by solving the integer program `_formulation`."""

    _formulation: ClassVar[type[TreeModel]]

    solver: Literal["auto", "gurobi", "highs"] = "auto"
    accelerate: bool = True
    solver_params: Mapping[str, object] | None = None
    gurobi_env: "gurobipy.Env | None" = None

    def _fit_options(self) -> FitOptions:
        if isinstance(self.solver, str) and self.solver.lower() == "cbc":
            raise ValueError('CBC is not offered. The open-source solver here is solver="highs".')
        check_choice("solver", self.solver, SOLVERS)
        check_flag("accelerate", self.accelerate)
        return super()._fit_options()

    def _find_candidates(self, X: MatrixLike, sample: Sample) -> Candidates:
        candidates = binary_candidates(X, sample.hidden, sample.keep, required=True)
        assert candidates is not None
        return candidates

    def _optimise(self, task: Task, progress: Progress) -> Outcome:
        settings = Settings(
            threads=self.num_threads,
            parameters=dict(self.solver_params or {}),
            gurobi_env=self.gurobi_env,
        )
        outcome, self._work = solve_tree(
            self._formulation, task, progress, self.solver, settings, accelerate=self.accelerate
        )
        return outcome

    def _conclude(self, solved: Solved) -> Self:
        work = self._work
        self.solver_ = work.solver
        self.n_lazy_cuts_ = work.lazy_cuts
        self.proved_by_ = None
        words = f"It is not proved optimal; {_NAMES[work.solver]} ran."
        if solved.status == "optimal":
            self.proved_by_ = "search" if work.search_proved else work.solver
            words = f"It was proved optimal by {_NAMES[self.proved_by_]}."
        if work.left_gurobi:
            words += " HiGHS ran in place of Gurobi, whose licence did not allow this model."
        return super()._conclude(solved._replace(tree=replace(solved.tree, proof=words)))

    def __sklearn_clone__(self) -> Self:
        # A Gurobi environment holds a licence and cannot be copied, so clones share it.
        cloned = OptimalTree.__sklearn_clone__(copy.copy(self))
        cloned.gurobi_env = self.gurobi_env
        return cloned

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"gurobi_env": None}


@shared_entries(TREE_ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
class FlowOCT(_StrongTree, FairOptimalTree):
    """The optimal tree on binary features, by StrongTree's max-flow integer program.

    It maximises ``(1 - _lambda) * (weight of the correct rows) - _lambda * splits``, under
    fairness constraints if asked. Every column of X must hold only 0 and 1.

    Parameters
    ----------
    $depth
    $_lambda
    $obj_mode
    $time_limit
    $num_threads
    $verbose
    $objective
    $constraints
    $tol
    $confidence
    $pos_label
    $sensitive_columns
    $missing_groups
    $missing_labels
    $max_proxy_strength
    $solver
    $accelerate
    $solver_params
    $gurobi_env

    Attributes
    ----------
    $tree_
    $status_
    $objective_value_
    $objective_bound_
    $optimality_gap_
    $solver_
    $proved_by_
    $n_lazy_cuts_
    $rule_rows_
    $classes_
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    BendersOCT : A decomposition of this program, without constraints.
    OptimalTreeClassifier : The same trees by exact search, on raw columns and with no solver.
    Binarizer : Turns raw columns into binary ones.

    References
    ----------
    S. Aghaei, A. Gómez and P. Vayanos, "Strong optimal classification trees", 2021.
    arXiv:2103.15965.

    Examples
    --------
    >>> model = FlowOCT(depth=1).fit([[0, 1], [1, 1], [1, 0]], ["no", "yes", "yes"])
    >>> model.print_tree()
    x0?
    |-- yes: predict yes  (2 rows, 100% correct)
    `-- no:  predict no  (1 row, 100% correct)
    """

    _formulation = FlowModel


@shared_entries(TREE_ENTRIES)
@dataclass(kw_only=True, eq=False, repr=False)
class BendersOCT(_StrongTree):
    """The optimal tree on binary features, by Benders' decomposition of `FlowOCT`'s model.

    It maximises ``(1 - _lambda) * (weight of the correct rows) - _lambda * splits``. Every column
    of X must hold only 0 and 1. It takes no fairness constraints: they tie the rows together, and
    the decomposition needs them apart.

    Parameters
    ----------
    $depth
    $_lambda
    $obj_mode
    $time_limit
    $num_threads
    $verbose
    $solver
    $accelerate
    $solver_params
    $gurobi_env

    Attributes
    ----------
    $tree_
    $status_
    $objective_value_
    $objective_bound_
    $optimality_gap_
    $solver_
    $proved_by_
    $n_lazy_cuts_
    $classes_
    $n_features_in_
    $feature_names_in_

    See Also
    --------
    FlowOCT : The program that this decomposes, which also takes constraints.
    OptimalTreeClassifier : The same trees by exact search, on raw columns and with no solver.
    Binarizer : Turns raw columns into binary ones.

    References
    ----------
    S. Aghaei, A. Gómez and P. Vayanos, "Strong optimal classification trees", 2021.
    arXiv:2103.15965.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> model = BendersOCT(depth=2).fit(X, y)
    >>> model.status_, model.objective_value_
    ('optimal', 4.0)
    """

    _formulation = BendersModel
