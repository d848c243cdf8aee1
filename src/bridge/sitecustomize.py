"""Runs at the start of each Python process under mynah, and narrows the directory listings that mynah records.

mynah treats a directory listing as an input of a run. Python lists every directory on `sys.path`, so any new file
beside a suite would invalidate its results. With this module Python probes only the names that it looks for,
and `glob` and `importlib.metadata` tell the tracer their patterns. It also reports lookups of environment variables.
"""

import glob
import os
import sys
from importlib.machinery import FileFinder, PathFinder

# Every Python child imports this, so it avoids the cost of importing `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The tracer ignores the listing of DIRECTORY + MARKER. For a probe of DIRECTORY + MARKER + "/" + PATTERN it records the
# entries that match the pattern.
MARKER = "/././."
# A probe of VARIABLE_DIRECTORY + NAME makes the environment variable NAME a dependency.
VARIABLE_DIRECTORY = "/proc/mynah-variable/"
INSTALLED_PATH_PARTS = ("/site-packages/", "/dist-packages/", "/lib/python")


class DirectoryProbe:
    """Replaces the set of a directory's entries."""

    def __init__(self, directory: str) -> None:
        self.directory = directory

    def __contains__(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.directory, name))


def replace_import_listings(finder_class: "Any") -> None:
    fill_cache = finder_class._fill_cache

    def fill_cache_lazily(finder: "Any") -> None:
        # The entries of an installed package change only with that package, and one listing is cheaper.
        if finder.path not in sys.path and any(part in finder.path for part in INSTALLED_PATH_PARTS):
            fill_cache(finder)
        else:
            finder._path_cache = DirectoryProbe(finder.path)

    finder_class._fill_cache = fill_cache_lazily


def announce_pattern(directory: str, pattern: str) -> str:
    """Makes the entries that match `pattern` a dependency. Returns the path by which to list `directory`."""
    marked_directory = (directory or ".") + MARKER
    os.path.exists(f"{marked_directory}/{pattern}")
    return marked_directory


def mark_glob_listings(module: "Any") -> None:
    match_entries = module._glob1

    def match_announced_entries(directory: "Any", pattern: "Any", *arguments: "Any", **keywords: "Any") -> "Any":
        has_descriptor = any(type(argument) is int for argument in (*arguments, *keywords.values()))
        # The tracer's patterns have no character classes.
        if isinstance(directory, str) and isinstance(pattern, str) and "[" not in pattern and not has_descriptor:
            directory = announce_pattern(directory, pattern)
        return match_entries(directory, pattern, *arguments, **keywords)

    module._glob1 = match_announced_entries


def mark_distribution_listings(finder_class: "Any") -> None:
    find_distributions = finder_class.find_distributions

    def list_children(path: "Any") -> "Any":
        try:
            return os.listdir(announce_pattern(os.fspath(path.root), "*-info"))
        except OSError:
            return path.list_unmarked_children()

    def find_marked_distributions(*arguments: "Any", **keywords: "Any") -> "Any":
        from importlib import metadata

        path_class: Any = getattr(metadata, "FastPath", None)
        if hasattr(path_class, "children") and path_class.children is not list_children:
            path_class.list_unmarked_children = path_class.children
            path_class.children = list_children
        return find_distributions(*arguments, **keywords)

    finder_class.find_distributions = staticmethod(find_marked_distributions)


def report_variable_lookups(environ_class: "Any") -> None:
    get_value = environ_class.__getitem__
    iterate_names = environ_class.__iter__
    reported_names = set()
    # Copying the environment looks up the very objects that iteration yielded. That is no use of each variable.
    iterated_names = {}

    def iterate_and_store_names(environ: "Any") -> "Any":
        for name in iterate_names(environ):
            iterated_names[name] = name
            yield name

    def get_and_report_value(environ: "Any", name: "Any") -> "Any":
        if isinstance(name, (str, bytes)) and name not in reported_names and iterated_names.get(name) is not name:
            reported_names.add(name)
            os.path.exists(VARIABLE_DIRECTORY + os.fsdecode(name))
        return get_value(environ, name)

    environ_class.__iter__ = iterate_and_store_names
    environ_class.__getitem__ = get_and_report_value


def import_next_sitecustomize() -> None:
    """Runs the `sitecustomize` module that this one shadows, if there is one."""
    directory = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != directory])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


# Without these private hooks Python lists directories, which is safe and invalidates more often.
if sys.platform == "linux" and hasattr(FileFinder, "_fill_cache") and hasattr(PathFinder, "find_distributions"):
    replace_import_listings(FileFinder)
    mark_distribution_listings(PathFinder)
if sys.platform == "linux" and hasattr(glob, "_glob1"):
    mark_glob_listings(glob)
if sys.platform == "linux":
    report_variable_lookups(type(os.environ))
import_next_sitecustomize()
