"""Does what `config.mode` says. `step.js` does the same."""

import random
import socket
import time

import greeting
from backend_step import backend
from files_step import files
from notify_step import notify
from outputs_step import outputs
from requests_step import exchange
from review_step import review as review_deletions

import tfbox

__all__ = ["backend", "files", "notify", "outputs", "review", "vars"]


def explode(config):
    return config["absent"]  # fails


def failure(ask):
    try:
        return ask()
    except tfbox.Error as error:
        return type(error).__name__


def capabilities(variables):
    finished = tfbox.run(["tool", "é"], b"in")
    tfbox.log("logged", "warn")
    print("printed", end="")
    return {
        "json": tfbox.to_json({"a": [variables["granted"], 1.5]}),
        "listed": tfbox.list_files("data"),
        "text": tfbox.read_text("data/note.txt"),
        "ran": [finished.status, finished.stdout.decode(), finished.stderr.decode()],
        "secrets": [tfbox.secret("key"), f"x{variables['granted'].encoded('url')}"],
        "failures": [failure(lambda: tfbox.read("data/none")), failure(lambda: tfbox.secret("other"))],
    }


def native() -> object:
    import speedy

    return speedy


def review(config, context, plan):
    if "show" in config:
        return [tfbox.Finding("note", plan["resource_changes"][0]["change"][config["show"]]["input"])]
    if "section" in config:
        return [tfbox.Finding("note", tfbox.section(config["section"])["zone"]["value"])]
    return review_deletions(config, context, plan)


def vars(config, context, variables):
    modes = {
        "copy": lambda: variables,
        "capabilities": lambda: capabilities(variables),
        "refused": lambda: tfbox.read("a"),
        "format": lambda: {"v": f"{variables['hidden']}"},
        "chance": lambda: {"v": f"{random.random()}", "now": time.time()},
        "context": lambda: {
            "v": [context.operation, context.run_id, context.commit, context.branch, context.actor or "nobody"]
        },
        "output": lambda: tfbox.output(["tool"]),
        "package": lambda: {"v": greeting.greet("step")},
        "native": native,
        "socket": socket.socket,
        "exchange": lambda: exchange(config),
        "throw": lambda: explode(config),
        "wrong": lambda: {"v": float("nan")},
    }
    return modes[config["mode"]]()
