from typing import TypedDict

import tfbox


class Config(TypedDict, total=False):
    disposable: list[str]


def review(config: Config, context: tfbox.Context, plan: tfbox.Plan) -> list[tfbox.Finding]:
    return [
        tfbox.Finding("deny", "it would be deleted", resource["address"])
        for resource in plan["resource_changes"]
        if "delete" in resource["change"]["actions"] and resource["type"] not in config.get("disposable", [])
    ]
