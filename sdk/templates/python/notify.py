from typing import TypedDict

import tfbox


class Config(TypedDict):
    url: str


def notify(config: Config, context: tfbox.Context, notice: tfbox.Notice) -> None:
    tfbox.http.post(config["url"], json={"text": notice["headline"]}).require_success()
