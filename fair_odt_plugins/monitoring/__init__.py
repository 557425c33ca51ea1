"""Whether a rule, or any model, meets its bound on new rows: once, or period after period."""

from ._monitor import MonitorReport, monitor

__all__ = ["MonitorReport", "monitor"]
