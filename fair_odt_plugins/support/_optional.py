"""Late imports of the optional packages."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, which is not installed. Run `pip install {package}`, or "
            f'`pip install ".[{extra}]"` in a clone of fair-odt-plugins.'
        ) from error
