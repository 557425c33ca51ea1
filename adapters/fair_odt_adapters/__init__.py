"""The methods of fair-odt-plugins, in the conventions of Fairlearn and AIF360."""

from .registry import available_methods, load_method

__all__ = ["available_methods", "load_method"]
