import csv
from decimal import Decimal, InvalidOperation
from typing import TypedDict

import tfbox


class Config(TypedDict):
    prices: str
    ceiling: float


Prices = dict[str, dict[tuple[str, str], Decimal]]
"""By resource type, and then by an attribute and its value."""


def read_prices(path: str) -> Prices:
    reader = csv.reader(tfbox.read_text(path).splitlines())
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    if [cell.lower() for cell in next(rows, [])] != ["type", "attribute", "value", "monthly"]:
        raise tfbox.Error(f"{path} must begin with the line type,attribute,value,monthly")
    prices: Prices = {}
    for row in rows:
        try:
            kind, attribute, value, monthly = row
            prices.setdefault(kind.lower(), {})[attribute.lower(), value] = Decimal(monthly)
        except (ValueError, InvalidOperation):
            raise tfbox.Error(f"{path}:{reader.line_num}: expected three names and a price such as 7.50") from None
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
