from typing import TypedDict

import tfbox


class Config(TypedDict, total=False):
    path: str


def files(config: Config, context: tfbox.Context, variables: tfbox.Inputs) -> None:
    lines = "".join(f"- {name}\n" for name in variables)
    tfbox.write(config.get("path", "out/variables.txt"), f"Variables of {context.stack}:\n{lines}")
