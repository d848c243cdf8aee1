"""Imports an environment's module so that the suite's directory cannot shadow the standard library."""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
import sysconfig
from importlib import machinery
from types import ModuleType


class SuiteFinder(machinery.FileFinder):
    """Finds modules in a suite's directory, except those in `reserved_names`."""

    def __init__(self, directory: str, reserved_names: set[str]) -> None:
        super().__init__(
            directory,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )
        self.reserved_names = reserved_names

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        return None if fullname in self.reserved_names else super().find_spec(fullname, target)


def list_standard_modules() -> set[str]:
    if hasattr(sys, "stdlib_module_names"):
        return set(sys.stdlib_module_names)
    directory = sysconfig.get_path("stdlib")
    return {module.name for module in pkgutil.iter_modules([directory, os.path.join(directory, "lib-dynload")])}


def import_environment_module(module_name: str) -> None:
    """Imports `module_name` from the working directory, or from the installed packages."""
    top_level_name = module_name.partition(".")[0]
    directory = os.getcwd()
    finder = SuiteFinder(directory, list_standard_modules() - {top_level_name})
    sys.path_importer_cache[directory] = finder
    # Local modules take precedence over installed packages only for a local environment.
    sys.path.insert(0 if finder.find_spec(top_level_name) else len(sys.path), directory)
    importlib.import_module(module_name)
