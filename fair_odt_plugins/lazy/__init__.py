"""Tables of scores that stay in Dask, Polars or DuckDB: counted there, and decided there."""

from ._apply import predict_lazy
from ._count import ScoreCounts, count_scores

__all__ = ["ScoreCounts", "count_scores", "predict_lazy"]
