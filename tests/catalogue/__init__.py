"""A few cases for each row of the mapping tables, one file per family."""

import importlib
import pkgutil

from tests.catalogue import case


def families():
    for module in pkgutil.iter_modules(__path__):
        if module.name != "case":
            case.reseed()
            yield module.name, importlib.import_module(f"{__name__}.{module.name}").CASES
