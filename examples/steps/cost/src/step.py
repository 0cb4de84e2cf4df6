import csv
import re
from decimal import Decimal
from typing import TypedDict

import tfbox


class Config(TypedDict):
    prices: str
    ceiling: float


Prices = dict[str, dict[tuple[str, str], Decimal]]
"""By resource type, and then by an attribute and its value."""

COLUMNS = ["type", "attribute", "value", "monthly"]


def read_prices(path: str) -> Prices:
    reader = csv.reader(tfbox.read_text(path).splitlines())
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    header = [cell.lower() for cell in next(rows, [])]
    if not set(COLUMNS) <= set(header):
        raise tfbox.Error(f"{path} must begin with the columns {','.join(COLUMNS)}, with commas between")
    prices: Prices = {}
    for row in rows:
        cells = dict(zip(header, row))
        kind, attribute, value, monthly = (cells.get(column, "") for column in COLUMNS)
        # A type that matches no resource would make that resource free, and 7,50 would cost 7.
        is_whole = len(row) == len(header) and re.fullmatch(r"\w+", kind, re.ASCII)
        if not is_whole or not re.fullmatch(r"[0-9]+(\.[0-9]+)?", monthly):
            raise tfbox.Error(f"{path}:{reader.line_num}: expected a resource type and a price such as 7.50")
        prices.setdefault(kind.lower(), {})[attribute.lower(), value] = Decimal(monthly)
    if not prices:
        raise tfbox.Error(f"{path} has no prices")
    return prices


def review(config: Config, context: tfbox.Context, plan: tfbox.Plan) -> list[tfbox.Finding]:
    if not plan["plan_values"]:
        raise tfbox.Error("prices depend on values; add `plan_values = true` under `allow`")
    prices, total, findings = read_prices(config["prices"]), Decimal(0), []
    for resource in plan["resource_changes"]:
        after = resource["change"].get("after")
        if after is None or resource["mode"] == "data" or resource["type"] not in prices:
            continue
        listed = prices[resource["type"]].items()
        costs = [price for (attribute, value), price in listed if str(after.get(attribute)) == value]
        if not costs:
            findings.append(tfbox.Finding("deny", "its size is unknown, or has no price", resource["address"]))
        total += sum(costs)
    summary = f"the stack would cost {total} a month, and the ceiling is {config['ceiling']}"
    is_over = total > Decimal(str(config["ceiling"]))
    return [*findings, tfbox.Finding("deny" if is_over else "note", summary)]
