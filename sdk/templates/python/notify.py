from typing import TypedDict

import tfbox


class Config(TypedDict, total=False):
    name: str


def outputs(config: Config, context: tfbox.Context, outputs: tfbox.Inputs) -> tfbox.OutputChanges:
    summary = f"{context.stack} has {', '.join(outputs)}"
    return tfbox.OutputChanges(set={config.get("name", "summary"): summary})
