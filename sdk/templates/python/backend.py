from typing import TypedDict

import tfbox


class Config(TypedDict, total=False):
    directory: str


def backend(config: Config, context: tfbox.Context, current: tfbox.CurrentBackend) -> tfbox.Backend | None:
    directory = config.get("directory", "state")
    return tfbox.Backend("local", {"path": f"{directory}/{context.stack}.tfstate"})
