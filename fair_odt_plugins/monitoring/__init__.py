"""Whether a rule, or any model, meets its bound on new rows: once, or period after period."""

from ._lazy import monitor_lazy
from ._monitor import monitor
from ._report import MonitorReport, load_report

__all__ = ["MonitorReport", "load_report", "monitor", "monitor_lazy"]
