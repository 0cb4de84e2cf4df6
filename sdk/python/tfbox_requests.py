"""Sends the requests of `tfbox.http` and of `urllib.request` through wasi:http."""

import string
from contextlib import suppress
from urllib.parse import quote, urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

import tfbox
from tfbox.http import Request, Response

_MAX_WRITE = 4096
_MAX_READ = 1 << 20

# The host writes these itself, and wasi:http refuses some of them.
_HOST_HEADERS = ("connection", "content-length", "host", "transfer-encoding")


def send(request: Request) -> Response:
    """Each resource is dropped on every path, and before its parent, since a call may hold only so many."""
    outgoing = _outgoing(request)
    body = outgoing.body()
    try:
        future = outgoing_handler.handle(outgoing, None)
    except Err as error:
        with body:
            raise _failure(error.value) from None

    with future:
        _write(body, request.body)
        with future.subscribe() as ready:
            ready.block()
        answer = future.get()
        assert isinstance(answer, Ok), "it is ready, and was not taken before"
        if isinstance(answer.value, Err):
            raise _failure(answer.value.value)
        with answer.value.value as incoming:
            with incoming.headers() as fields:
                headers = [(name, value.decode(errors="replace")) for name, value in fields.entries()]
            return Response(incoming.status(), headers, _read(incoming))


def absolute(url: str) -> str:
    """wasi:http needs an authority, so that is where a secret that is a whole URL goes."""
    return f"https://{url}" if url.startswith("tfbox_secret_") else url


def _outgoing(request: Request) -> wasi.OutgoingRequest:
    url = urlsplit(absolute(request.url))
    schemes: dict[str, wasi.Scheme] = {"http": wasi.Scheme_Http(), "https": wasi.Scheme_Https()}
    if url.scheme not in schemes or not url.netloc:
        raise tfbox.Error(f"`{request.url}` is no http or https URL")

    fields = wasi.Fields()
    for name, value in request.headers:
        if name not in _HOST_HEADERS:
            try:
                fields.append(name, value.encode())
            except Err:
                with fields:
                    raise tfbox.Error(f"the header `{name}` cannot be sent: it is reserved or malformed") from None

    outgoing = wasi.OutgoingRequest(fields)
    target = (url.path or "/") + (url.query and f"?{url.query}")
    try:
        outgoing.set_method(wasi.Method_Other(request.method))
        outgoing.set_scheme(schemes[url.scheme])
        outgoing.set_authority(url.netloc)
        outgoing.set_path_with_query(quote(target, safe=string.punctuation.translate(str.maketrans("", "", '"<>`'))))
    except Err:
        with outgoing:
            raise tfbox.Error(f"`{request.method} {request.url}` is no valid request") from None
    return outgoing


def _write(body: wasi.OutgoingBody, content: bytes) -> None:
    # The host stops reading only when it has given up on the request, and then its answer says why.
    with suppress(Err), body.write() as stream:
        for start in range(0, len(content), _MAX_WRITE):
            stream.blocking_write_and_flush(content[start : start + _MAX_WRITE])
    with suppress(Err):
        wasi.OutgoingBody.finish(body, None)


def _read(incoming: wasi.IncomingResponse) -> bytes:
    chunks = []
    with incoming.consume() as body, body.stream() as stream:
        while True:
            try:
                chunks.append(stream.blocking_read(_MAX_READ))
            except Err as error:
                if isinstance(error.value, streams.StreamError_Closed):
                    return b"".join(chunks)
                with error.value.value as cause:
                    raise tfbox.Error(f"the response broke off: {cause.to_debug_string()}") from None


def _failure(code: wasi.ErrorCode) -> tfbox.Error:
    if isinstance(code, wasi.ErrorCode_HttpRequestDenied):
        # The host puts its reason and the remedy in the place of these words.
        return tfbox.Denied("the request was denied")
    if isinstance(code, wasi.ErrorCode_InternalError) and code.value:
        return tfbox.Error(code.value)
    return tfbox.Error(f"the request failed: {type(code).__name__.removeprefix('ErrorCode_')}")
