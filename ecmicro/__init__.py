"""Microclimate zones from utility billing data, and models of each zone."""

import lazy_loader

from ecmicro.core.home import ensure_home

__version__ = "0.1.0"

ensure_home()

# Each name in __init__.pyi is imported on first use, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
