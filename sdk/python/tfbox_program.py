"""The author's own modules, which the interpreter is handed as bytecode at each call."""

import encodings.aliases
import importlib
import marshal
import re
import sys
import traceback
from importlib.machinery import ModuleSpec
from itertools import groupby
from types import CodeType, ModuleType

import tfbox
import tfbox_modules

_Modules = dict[str, tuple[bool, CodeType | None]]
"""By name, whether it is a package, and its code. A directory with no `__init__.py` has none."""


def compile_files(files: dict[str, str]) -> bytes:
    """Makes a program of the text of each file, by its path from `src/`."""
    modules: _Modules = {}
    # As in Python itself, a package wins over a module of its name, and that over a bare directory.
    for path in sorted(files, key=lambda path: path.endswith("/__init__.py")):
        *packages, name = path.removesuffix(".py").split("/")
        top = packages[0] if packages else name
        if top in sys.modules:
            raise tfbox.Error(f"src/{path} would hide Python's or the SDK's `{top}`; give it another name")
        try:
            code = compile(files[path], f"src/{path}", "exec", dont_inherit=True)
        except SyntaxError as error:
            raise tfbox.Error(f"{type(error).__name__}: {error.msg}\nat src/{path}:{error.lineno or 1}") from None

        for depth in range(len(packages)):
            modules.setdefault(".".join(packages[: depth + 1]), (True, None))
        is_package = name == "__init__"
        modules[".".join(packages if is_package else [*packages, name])] = (is_package, code)

    if "step" not in modules:
        raise tfbox.Error("there is no src/step.py")
    return marshal.dumps(modules)


class _Importer:
    def __init__(self, modules: _Modules) -> None:
        self.modules = modules

    def find_spec(self, name: str, _path: object, _target: object = None, /) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        is_package, code = self.modules[name]
        spec = ModuleSpec(name, self, origin=code and code.co_filename, is_package=is_package)  # type: ignore[arg-type]
        spec.has_location = code is not None
        return spec

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if code := self.modules[module.__name__][1]:
            exec(code, vars(module))  # noqa: S102 - this is the step


def start(program: bytes) -> ModuleType:
    """Runs the top level of `src/step.py`, and returns that module."""
    sys.meta_path.insert(0, _Importer(marshal.loads(program)))
    return importlib.import_module("step")


def describe(error: BaseException) -> str:
    """The exception and the author's frames, innermost first, and a remedy if one is known."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = [(code, line) for code, line in reversed(frames) if code.co_filename.startswith("src/")]
    if isinstance(error, tfbox.Error) and not any(code.co_name == "<module>" for code, _ in own):
        return str(error)

    lines = [f"{type(error).__name__}: {error}"]
    lines += [f"at {code.co_filename}:{line}, in {code.co_name}" for code, line in own]
    if remedy := _remedy(error):
        lines.append(remedy)
    return "\n".join(line for line, _ in groupby(lines))


def _remedy(error: BaseException) -> str | None:
    if isinstance(error, ModuleNotFoundError) and error.name:
        return tfbox_modules.explain(error.name)
    if isinstance(error, OSError) and error.errno is not None:
        return "a step reaches files, programs and servers only through tfbox.read, write, run and http"
    if type(error) is LookupError and (codec := re.fullmatch("unknown encoding: (.*)", str(error))):
        name = encodings.normalize_encoding(codec[1].lower())
        return tfbox_modules.explain(f"encodings.{encodings.aliases.aliases.get(name, name)}")
    # A library wraps such errors in its own.
    return _remedy(error.__context__) if error.__context__ else None
