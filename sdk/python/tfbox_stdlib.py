"""Fits the standard library's networking to a sandbox that has requests, and no sockets."""

import errno
import io
import sys
from typing import Any, NoReturn

import tfbox
from tfbox.http import Request
from tfbox_requests import absolute, send


def adapt() -> None:
    """Changes those of the modules that the interpreter holds."""
    if "socket" in sys.modules:
        _refuse_sockets()
    if "urllib.request" in sys.modules:
        _adapt_urllib()


def _refuse_sockets() -> None:
    """A package that tries a socket as it loads leaves a handle of the build, whose use would crash the step."""

    def refuse(*_: object, **__: object) -> NoReturn:
        raise OSError(errno.EACCES, "a step has no sockets")

    socket: Any = sys.modules["socket"]
    socket.socket.__init__ = socket.getaddrinfo = socket.gethostbyname = refuse


def _adapt_urllib() -> None:
    from http.client import HTTPMessage, responses
    from urllib.error import URLError
    from urllib.request import HTTPHandler
    from urllib.request import Request as UrllibRequest
    from urllib.response import addinfourl

    def open_url(_: HTTPHandler, given: Any) -> Any:
        data = given.data or b""
        data = data.read() if hasattr(data, "read") else data
        body = bytes(data) if isinstance(data, bytes | bytearray | memoryview) else b"".join(data)
        headers = [(name.lower(), str(value)) for name, value in given.header_items()]
        try:
            response = send(Request(given.get_method(), given.full_url, headers, body))
        except tfbox.Denied:
            raise
        except tfbox.Error as error:
            raise URLError(str(error)) from None

        message = HTTPMessage()
        for name, value in response.headers:
            message[name] = value
        opened: Any = addinfourl(io.BytesIO(response.body), message, given.full_url, response.status)
        opened.msg = opened.reason = responses.get(response.status, "")
        opened.getheader, opened.getheaders = message.get, message.items
        return opened

    # This Python has no `ssl`, and so no handler for https.
    handler: Any = HTTPHandler
    handler.http_open = handler.https_open = open_url
    handler.https_request = handler.http_request

    request: Any = UrllibRequest
    initialise = request.__init__
    request.__init__ = lambda self, url, *rest, **named: initialise(self, absolute(str(url)), *rest, **named)
