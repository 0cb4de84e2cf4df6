"""Write tfbox steps in Python.

`src/step.py` defines a function for each kind that `step.toml` lists:

    vars(config, context, variables: Inputs) -> Values
    backend(config, context, current: CurrentBackend) -> Backend | None
    files(config, context, variables: Inputs) -> None
    review(config, context, plan: Plan) -> list[Finding]
    outputs(config, context, outputs: Inputs) -> OutputChanges
    notify(config, context, notice: Notice) -> None

The component holds only the modules that an `import` statement in `src/` names, and those that
they import as they load.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, NotRequired, Protocol, TypedDict, cast

from . import http

Values = dict[str, Any]
"""JSON values by name. A number that is passed on unchanged keeps every digit."""

Encoding = Literal["json", "base64", "url", "shell", "dotenv"]
Level = Literal["debug", "info", "warn"]
Section = Literal["variables", "planned_values", "configuration"]
Action = Literal["create", "update", "replace", "delete", "read", "import", "move", "forget", "no-op"]
Outcome = Literal["planned", "unchanged", "denied", "applied", "destroyed", "drifted", "failed"]


class Error(Exception):
    """Fails the step with a message for its user, and no traceback."""


class Denied(Error):
    """The step has no grant for it, or no grant can allow it."""


class NotFound(Error):
    """The file, directory or program does not exist."""


class Placeholder(str):
    """Stands for a secret. The host puts the secret's bare text in its place, out of the step's sight.

    Inside a file format or a URL, use `encoded` or `to_json`, or a quote in the secret breaks it.
    """

    def encoded(self, encoding: Encoding) -> "Placeholder":
        """Returns a placeholder for one encoding. json, shell and dotenv bring their own quotes."""
        return Placeholder(host.encode(self, encoding))


@dataclass(frozen=True)
class Withheld:
    """A sensitive value that the step was not granted. Using it as text fails the step."""

    name: str

    def _refuse(self, *_: object) -> NoReturn:
        raise Denied(f'`{self.name}` is sensitive; add `sensitive = ["{self.name}"]` under `allow`')

    __str__ = __format__ = __add__ = __radd__ = _refuse


Inputs = dict[str, Any]
"""Variables, outputs or settings. A sensitive one is a `Placeholder`, or else `Withheld`."""


@dataclass(frozen=True)
class Context:
    """The step's name, the stack's (as `{stack}` gives it), and the selected workspace."""

    step: str
    stack: str
    workspace: str
    types: Values = field(default_factory=dict)
    """For an `outputs` step, each output's type, as in `terraform output -json`."""
    operation: str | None = None
    """Why the step is called, such as `plan`, `apply`, `destroy`, `drift`, `output` or `render`."""
    run_id: str | None = None
    commit: str | None = None
    branch: str | None = None
    actor: str | None = None


@dataclass
class CurrentBackend:
    """The type that an earlier step or the module chose, and what earlier steps set."""

    type: str | None
    settings: Inputs


@dataclass
class Backend:
    """A step's choice. Its settings are laid over the earlier ones if the type is unchanged."""

    type: str
    settings: Values = field(default_factory=dict)


@dataclass
class Finding:
    """One thing that a review has to say, perhaps about one resource."""

    severity: Literal["deny", "warn", "note"]
    message: str
    address: str | None = None


@dataclass
class OutputChanges:
    """Outputs to add or replace, and outputs to drop."""

    set: Values = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)


class Change(TypedDict):
    """What happens to a resource. Without the `plan_values` grant, asking for a value raises `Denied`."""

    actions: list[str]
    changed: list[str]
    before: NotRequired[Any]
    after: NotRequired[Any]
    after_unknown: NotRequired[Any]


class Resource(TypedDict):
    """One resource instance, with Terraform's field names."""

    address: str
    mode: Literal["managed", "data"]
    type: str
    name: str
    provider_name: str
    action: Action
    provisioners: NotRequired[list[str]]
    change: Change


class Plan(TypedDict):
    """The masked plan. `resource_changes` also lists the resources that do not change."""

    plan_values: bool
    resource_changes: list[Resource]
    resource_drift: list[Resource]
    data_sources: list[Resource]
    output_changes: dict[str, Change]
    complete: NotRequired[bool]
    applyable: NotRequired[bool]
    checks: NotRequired[list[Any]]
    sections: list[Section]


class NoticeFinding(TypedDict):
    """What a review said, and which step that was."""

    step: str
    severity: Literal["deny", "warn", "note"]
    message: str
    address: str | None


class Notice(TypedDict):
    """How a run ended. The summary and the Markdown have values only with the `plan_values` grant."""

    outcome: Outcome
    headline: str
    findings: list[NoticeFinding]
    summary: Values | None
    markdown: str
    error: str | None


@dataclass
class Finished:
    """What a program left behind."""

    status: int
    stdout: bytes
    stderr: bytes


class Host(Protocol):
    """What the functions below call. A test outside the sandbox can set `tfbox.host` to its own."""

    def read(self, path: str) -> bytes: ...
    def list_files(self, directory: str) -> list[str]: ...
    def write(self, path: str, content: bytes) -> None: ...
    def run(self, command: list[str], stdin: bytes) -> Finished: ...
    def send(self, request: http.Request) -> http.Response: ...
    def secret(self, name: str) -> str: ...
    def encode(self, placeholder: str, encoding: Encoding) -> str: ...
    def section(self, name: Section) -> Any: ...
    def log(self, level: Level, message: str) -> None: ...


class _NoHost:
    def __getattr__(self, _: str) -> NoReturn:
        raise Error("code at the top of a module also runs at build time; call tfbox inside the step's function")


host = cast(Host, _NoHost())


def read(path: str) -> bytes:
    """Reads a file that `allow.read` matches, by its path from the stack's directory."""
    return host.read(path)


def read_text(path: str) -> str:
    """As `read`, for UTF-8. A byte-order mark is dropped."""
    try:
        return read(path).decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8; save it as UTF-8") from None


def list_files(directory: str) -> list[str]:
    """Lists the files at any depth below `directory` that `allow.read` matches."""
    return host.list_files(directory)


def write(path: str, content: str | bytes) -> None:
    """Writes a file that `allow.write` matches, once the step has succeeded."""
    host.write(path, content.encode() if isinstance(content, str) else content)


def run(command: Sequence[str], stdin: bytes = b"") -> Finished:
    """Runs a command that `allow.exec` or `allow.exec_unconfined` matches, and waits for it."""
    if isinstance(command, str):
        raise TypeError('a command is a list, such as ["date", "+%Y"]')
    return host.run(list(command), stdin)


def output(command: Sequence[str]) -> str:
    """Returns what a command prints, less the last line ending. It fails unless that exits with 0."""
    finished = run(command)
    if finished.status != 0:
        printed = (it.decode(errors="replace").rstrip() for it in (finished.stdout, finished.stderr))
        raise Error("\n".join([f"`{command[0]}` exited with {finished.status}", *filter(None, printed)]))
    try:
        text = finished.stdout.decode()
    except UnicodeDecodeError:
        raise Error(f"the output of `{command[0]}` is not UTF-8") from None
    return text.removesuffix("\r\n" if text.endswith("\r\n") else "\n")


def secret(name: str) -> Placeholder:
    """Returns a placeholder for a secret that `allow.secrets` lists."""
    return Placeholder(host.secret(name))


def section(name: Section) -> Any:
    """Returns a large part of the plan under review, masked. It needs `allow.plan_values`."""
    return host.section(name)


def log(message: str, level: Level = "info") -> None:
    """Records a message, which is shown when the step ends. `print` works too."""
    host.log(level, message)


def to_json(value: Any, *, compact: bool = False) -> str:
    """JSON, which is valid YAML too, in which each `Placeholder` is filled in properly quoted.

    With `compact`, it has no spaces and no line ending.
    """
    bare = set()

    def prepare(it: Any) -> Any:
        match it:
            case Placeholder():
                bare.add(encoded := it.encoded("json"))
                return encoded
            case Withheld():
                return str(it)
            case dict():
                return {key: prepare(member) for key, member in it.items()}
            case list() | tuple():
                return [prepare(item) for item in it]
        return it

    layout: dict[str, Any] = {"separators": (",", ":")} if compact else {"indent": 2}
    text = json.dumps(prepare(value), ensure_ascii=False, allow_nan=False, **layout)
    for placeholder in bare:
        text = text.replace(f'"{placeholder}"', placeholder)
    return text if compact else text + "\n"
