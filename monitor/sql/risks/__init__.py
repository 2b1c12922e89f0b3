"""Finds the risks in a statement.

To add a risk, give it a line in `monitor/records/risks.py` and write a module here with a
function under one of the decorators in `rules.py`. Every module in this package is loaded.
"""

from importlib import import_module
from pkgutil import iter_modules

from monitor.sql.risks.rules import risks_of

__all__ = ["risks_of"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
