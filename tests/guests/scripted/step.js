// Does what `config.mode` says. `step.py` does the same.

import { greet, readNatively } from "greeting";
import * as tfbox from "../sdk/tfbox.js";
import { exchange } from "./requests_step.js";
import { review as reviewDeletions } from "./review_step.js";

export { backend } from "./backend_step.js";
export { files } from "./files_step.js";
export { notify } from "./notify_step.js";
export { outputs } from "./outputs_step.js";

export function review(config, context, plan) {
  if (config.show) {
    return [{ severity: "note", message: plan.resource_changes[0].change[config.show].input }];
  }
  if (config.section) {
    return [{ severity: "note", message: tfbox.section(config.section).zone.value }];
  }
  return reviewDeletions(config, context, plan);
}

function explode(config) {
  return config.absent.length; // fails
}

function failure(ask) {
  try {
    return ask();
  } catch (error) {
    return error.constructor.name;
  }
}

function capabilities(variables) {
  const { status, stdout, stderr } = tfbox.run(["tool", "é"], "in");
  tfbox.log("logged", "warn");
  console.log("printed");
  return {
    json: tfbox.toJson({ a: [variables.granted, 1.5] }),
    listed: tfbox.listFiles("data"),
    text: tfbox.readText("data/note.txt"),
    ran: [status, new TextDecoder().decode(stdout), new TextDecoder().decode(stderr)],
    secrets: [tfbox.secret("key"), `x${variables.granted.encoded("url")}`],
    failures: [failure(() => tfbox.read("data/none")), failure(() => tfbox.secret("other"))],
  };
}

export async function vars(config, context, variables) {
  const modes = {
    copy: () => variables,
    capabilities: () => capabilities(variables),
    refused: () => tfbox.read("a"),
    format: () => ({ v: `${variables.hidden}` }),
    chance: () => ({ v: `${Math.random()}`, now: Date.now() }),
    context: () => ({
      v: [context.operation, context.run_id, context.commit, context.branch, context.actor ?? "nobody"],
    }),
    output: () => tfbox.output(["tool"]),
    package: () => ({ v: greet("step") }),
    native: readNatively,
    exchange: () => exchange(config),
    throw: () => explode(config),
    wrong: () => ({ v: Number.NaN }),
  };
  await new Promise((resolve) => setTimeout(resolve, 1));
  return modes[config.mode]();
}
