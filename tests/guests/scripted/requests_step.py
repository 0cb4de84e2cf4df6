"""Sends requests with the SDK's client or the standard one. `requests_step.js` does the same."""

import urllib.request
from typing import Any

import tfbox

Answer = tuple[int, str | None, str]


def with_sdk(url: str, headers: dict[str, str], body: str) -> Answer:
    response = tfbox.http.post(url, headers=headers, body=body).require_success()
    return response.status, response.header("X-Given"), response.text()


def with_standard(url: str, headers: dict[str, str], body: str) -> Answer:
    with urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)) as response:
        return response.status, response.headers["X-Given"], response.read().decode()


def exchange(config: dict[str, Any]) -> tfbox.Values:
    send = with_sdk if config["client"] == "sdk" else with_standard
    url = config.get("url") or tfbox.secret("url")
    headers = {"Authorization": f"Bearer {tfbox.secret('token')}"}
    result: object = None
    for _ in range(config.get("times", 1)):
        try:
            status, given, text = send(url, headers, "é" * config.get("length", 1))
            result = [status, given, text.count("é")]
        except tfbox.Denied:
            if not config.get("goes_on"):
                raise
            result = "denied"
    return {"v": result}
