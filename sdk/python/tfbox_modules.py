"""The standard and third-party modules that the interpreter holds, and why it lacks others.

Files can be read only while the interpreter is built, so `preload` imports then all that the step
asks for. An import is written `MODULE`, or `MODULE:NAME` for `from MODULE import NAME`.
"""

import importlib
import os
import sys

# The standard library imports these on first use, which would be too late.
_LAZY = ("_strptime", "encodings.ascii", "encodings.latin_1", "encodings.utf_8_sig", "heapq")

# These are always held, so that beginning to use one builds no new interpreter.
_COMMON = ("base64", "csv", "datetime", "fnmatch", "hashlib", "ipaddress", "math", "pathlib", "textwrap", "tomllib")

_installed: set[str] = set()
"""The top-level names that could be imported."""

_tried: set[str] = set()

_effective: set[str] = set()
"""The imports that have added a module."""

_failures: dict[str, str] = {}
"""Why a module could not be imported, with the remedy."""


def preload() -> None:
    """Makes the imports that tfbox has found in `src/`. One that fails matters only if the step reaches it."""
    _installed.update(sys.builtin_module_names)
    for directory in filter(os.path.isdir, sys.path):
        _installed.update(name.partition(".")[0] for name in os.listdir(directory))
    for module in _LAZY + _COMMON:
        importlib.import_module(module)

    for wanted in importlib.import_module("tfbox_imports").IMPORTS:
        module, _, name = wanted.partition(":")
        count = len(sys.modules)
        try:
            __import__(module, fromlist=[name] if name else [])
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a package may raise anything
            _failures.setdefault(module, _diagnose(module, error))
        _tried.add(wanted)
        if len(sys.modules) != count:
            _effective.add(wanted)


def suits(imports: list[str]) -> bool:
    """Whether an interpreter that was built for `imports` would hold the same modules as this one."""
    return _effective <= set(imports) and all(map(_adds_nothing, imports))


def _adds_nothing(wanted: str) -> bool:
    module, _, name = wanted.partition(":")
    if wanted in _tried or _top(module) not in _installed:
        return True
    if module not in sys.modules:
        return False
    members = vars(sys.modules[module])
    return not name or name in members or members.keys().isdisjoint(["__path__", "__getattr__"])


def explain(missing: str) -> str:
    """Why the step cannot import a module, with the remedy."""
    for module, reason in _failures.items():
        if f"{module}.".startswith(f"{missing}.") or missing.startswith(f"{module}."):
            return reason
    if _top(missing) not in _installed:
        return _absent(missing)
    return f"a step holds only the modules that src/ names; add `import {missing}` to src/step.py"


def _diagnose(module: str, error: BaseException) -> str:
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if isinstance(error, ImportError) and (native := _native_file(_top(error.name or module))):
        return f"`{module}` needs native code ({native}), which a step cannot run; use a package in pure Python"
    if missing == module or (missing and module.startswith(f"{missing}.")):
        return _absent(missing)
    if missing:
        return f"`{module}` imports `{missing}`, and {_absent(missing)}"
    return f"`{module}` fails as it loads in a step ({type(error).__name__}: {error}); use another package"


def _absent(module: str) -> str:
    if _top(module) in sys.stdlib_module_names:
        return f"Python in WebAssembly has no `{module}`; do without it, or use tfbox.http or tfbox.run"
    remedy = "add its package to requirements.txt, and run `.venv/bin/pip install -r requirements.txt`"
    return f"`{module}` is not installed; {remedy}"


def _native_file(package: str) -> str | None:
    """The name of a library for the author's machine in a top-level package or module."""
    for directory in filter(os.path.isdir, sys.path):
        beside = [name for name in os.listdir(directory) if name.startswith(f"{package}.")]
        within = [name for _, _, names in os.walk(os.path.join(directory, package)) for name in names]
        if native := [name for name in beside + within if name.endswith(".so") and "wasm32" not in name]:
            return min(native)
    return None


def _top(module: str) -> str:
    return module.partition(".")[0]
