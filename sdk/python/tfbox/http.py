"""Requests to the URLs that `allow.http` matches. A placeholder may stand in a URL, a header or a body."""

import json as _json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import tfbox

# How many characters of a response's body an error shows.
_EXCERPT_LENGTH = 500


@dataclass
class Request:
    """A request as the host gets it. The names of its headers are in lower case."""

    method: str
    url: str
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""


@dataclass
class Response:
    """A whole response, of any status."""

    status: int
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""

    @property
    def ok(self) -> bool:
        """Whether the status is from 200 to 299."""
        return 200 <= self.status < 300

    def require_success(self) -> Self:
        """Returns the response if it is `ok`, and otherwise fails the step with the start of its body."""
        if self.ok:
            return self
        excerpt = self.body.decode(errors="replace").strip()[:_EXCERPT_LENGTH]
        raise tfbox.Error(f"the server answered {self.status}" + (excerpt and f": {excerpt}"))

    def header(self, name: str) -> str | None:
        """The first header of that name, in any case."""
        return next((value for key, value in self.headers if key.lower() == name.lower()), None)

    def text(self) -> str:
        """The body as UTF-8. A byte-order mark is dropped."""
        try:
            return self.body.decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise tfbox.Error("the response is not UTF-8") from None

    def json(self) -> Any:
        """The body as JSON."""
        try:
            return _json.loads(self.text())
        except ValueError as error:
            raise tfbox.Error(f"the response, with status {self.status}, is not JSON: {error}") from None


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: str | bytes | None = None,
    json: Any = None,
) -> Response:
    """Sends a request with a `body`, or with `json`, in which each `Placeholder` is properly quoted.

    It raises `Denied` if the grant does not match, and `Error` if there is no response.
    """
    named = {name.lower(): str(value) for name, value in (headers or {}).items()}
    if json is not None:
        if body is not None:
            raise TypeError("a request has a `body` or `json`, not both")
        body = tfbox.to_json(json, compact=True)
        named.setdefault("content-type", "application/json")
    content = body.encode() if isinstance(body, str) else bytes(memoryview(body or b""))
    return tfbox.host.send(Request(method.upper(), str(url), list(named.items()), content))


def get(url: str, *, headers: Mapping[str, str] | None = None) -> Response:
    """As `request`, for GET."""
    return request("GET", url, headers=headers)


def post(
    url: str, *, headers: Mapping[str, str] | None = None, body: str | bytes | None = None, json: Any = None
) -> Response:
    """As `request`, for POST."""
    return request("POST", url, headers=headers, body=body, json=json)
