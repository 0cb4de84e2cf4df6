from typing import TypedDict

import tfbox


class Config(TypedDict, total=False):
    prefix: str


def vars(config: Config, context: tfbox.Context, variables: tfbox.Inputs) -> tfbox.Values:
    prefix = config.get("prefix", "app")
    return {"name": f"{prefix}-{context.stack}-{context.workspace}"}
