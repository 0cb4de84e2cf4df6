"""The component's exports: translates between the WIT and the functions of `src/step.py`."""

import importlib
import inspect
import json
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from enum import Enum
from itertools import groupby
from types import SimpleNamespace
from typing import Any, Self

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import fs, log, process, secrets, types

import step
import tfbox

# Only the kinds that the component exports have bindings.
if hasattr(exports, "Review"):
    from wit_world.exports.review import Severity

# `strptime` imports it on first use, which would be too late.
importlib.import_module("_strptime")

_RETURNS = {
    "vars": "a dict of values",
    "backend": "a tfbox.Backend or None",
    "files": "None; it writes with tfbox.write",
    "review": "a list of tfbox.Finding",
    "outputs": "a tfbox.OutputChanges",
}

for _kind in _RETURNS:
    _function = getattr(step, _kind, None)
    if hasattr(exports, _kind.title()) and (not callable(_function) or inspect.iscoroutinefunction(_function)):
        raise tfbox.Error(f"step.toml lists `{_kind}`, so src/step.py needs `def {_kind}(...)`, with no `async`")


class _Exact(float):
    """A fraction with more digits than a float keeps."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def _load(text: str) -> Any:
    def fraction(digits: str) -> float:
        return float(digits) if Decimal(repr(float(digits))) == Decimal(digits) else _Exact(digits)

    return json.loads(text, parse_float=fraction)


def _dump(value: Any) -> str:
    match value:
        case _Exact():
            return value.text
        case tfbox.Withheld():
            return str(value)
        case dict():
            members = (f"{json.dumps(str(key))}:{_dump(it)}" for key, it in value.items())
            return "{" + ",".join(members) + "}"
        case list() | tuple():
            return "[" + ",".join(map(_dump, value)) + "]"
    return json.dumps(value, allow_nan=False)


def _inputs(given: Iterable[Any]) -> tfbox.Inputs:
    inputs: tfbox.Inputs = {}
    for it in given:
        if it.value is None:
            inputs[it.name] = tfbox.Withheld(it.name)
        elif getattr(it, "sensitive", False):
            inputs[it.name] = tfbox.Placeholder(_load(it.value))
        else:
            inputs[it.name] = _load(it.value)
    return inputs


def _text(value: object) -> str:
    """Anything else would crash the bindings, which cannot say where it came from."""
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value.encode().decode()


def _choice(choices: type[Enum], name: str) -> Any:
    if name.upper() not in choices.__members__:
        raise ValueError(f"{name!r} is none of {', '.join(choices.__members__).lower()}")
    return choices[name.upper()]


def _assignments(values: tfbox.Values) -> list[types.Assignment]:
    return [types.Assignment(_text(name), _dump(value)) for name, value in values.items()]


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except Err as error:
        failure = error.value
        kinds = {types.Failure_Denied: tfbox.Denied, types.Failure_NotFound: tfbox.NotFound}
        raise kinds.get(type(failure), tfbox.Error)(failure.value) from None


class _Sandbox:
    def read(self, path: str) -> bytes:
        with _failures():
            return fs.read(_text(path))

    def list_files(self, directory: str) -> list[str]:
        with _failures():
            return fs.list(_text(directory))

    def write(self, path: str, content: bytes) -> None:
        with _failures():
            fs.write(_text(path), bytes(memoryview(content)))

    def run(self, command: list[str], stdin: bytes) -> tfbox.Finished:
        with _failures():
            finished = process.run([_text(word) for word in command], bytes(memoryview(stdin)))
        return tfbox.Finished(finished.status, finished.stdout, finished.stderr)

    def secret(self, name: str) -> str:
        with _failures():
            return secrets.get(_text(name))

    def encode(self, placeholder: str, encoding: tfbox.Encoding) -> str:
        with _failures():
            return secrets.encode(placeholder, _choice(secrets.Encoding, encoding))

    def log(self, level: tfbox.Level, message: str) -> None:
        log.write(_choice(log.Level, level), _text(str(message)))


tfbox.host = _Sandbox()


def _describe(error: BaseException) -> str:
    """The exception and the author's frames, innermost first."""
    lines = [f"{type(error).__name__}: {error}"]
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        # The first directory of the Python path, `src`, is mounted at /0.
        if file := re.fullmatch("/0/(.*)", frame.f_code.co_filename):
            lines.append(f"at src/{file[1]}:{line}, in {frame.f_code.co_name}")
    if isinstance(error, ImportError):
        lines.append("a step holds only what was imported when it was built; import it at the top of a file")
    elif isinstance(error, OSError):
        lines.append("a step reaches files and programs only through tfbox.read, tfbox.write and tfbox.run")
    return "\n".join(line for line, _ in groupby(lines))


def _enter(kind: str, call: types.Call, given: Any, lower: Callable[[Any], Any], **more: Any) -> Any:
    run = _load(call.context)
    context = tfbox.Context(run["step"], run["stack"], run["workspace"], **more)
    try:
        returned = getattr(step, kind)(_load(call.config), context, given)
        try:
            return lower(returned)
        except (AttributeError, TypeError, ValueError) as error:
            raise tfbox.Error(f"`{kind}` in src/step.py must return {_RETURNS[kind]}: {error}") from None
    except tfbox.Error as error:
        raise Err(str(error)) from None
    except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever the step raises is its result
        raise Err(_describe(error)) from None
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


class Vars:
    def run(self, call: types.Call, variables: list[Any]) -> Any:
        return _enter("vars", call, _inputs(variables), _assignments)


class Backend:
    def run(self, call: types.Call, current: Any) -> Any:
        def lower(choice: tfbox.Backend | None) -> Any:
            if choice is None:
                return None
            return SimpleNamespace(type=_text(choice.type), settings=_assignments(choice.settings))

        so_far = tfbox.CurrentBackend(current.type, _inputs(current.settings))
        return _enter("backend", call, so_far, lower)


class Files:
    def run(self, call: types.Call, variables: list[Any]) -> Any:
        def lower(returned: object) -> None:
            if returned is not None:
                raise TypeError(f"it returned a {type(returned).__name__}")

        return _enter("files", call, _inputs(variables), lower)


class Review:
    def run(self, call: types.Call, plan: str) -> Any:
        def lower(it: tfbox.Finding) -> Any:
            address = None if it.address is None else _text(it.address)
            severity = _choice(Severity, it.severity)
            return SimpleNamespace(severity=severity, message=_text(it.message), address=address)

        return _enter("review", call, _load(plan), lambda findings: [lower(it) for it in findings])


class Outputs:
    def run(self, call: types.Call, outputs: list[Any]) -> Any:
        def lower(changes: tfbox.OutputChanges) -> Any:
            if isinstance(changes.remove, str):
                raise TypeError("`remove` is a list of names")
            remove = [_text(name) for name in changes.remove]
            return SimpleNamespace(set=_assignments(changes.set), remove=remove)

        return _enter("outputs", call, _inputs(outputs), lower, types={it.name: _load(it.type) for it in outputs})
