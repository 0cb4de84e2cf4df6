/** The component's exports: translates between the WIT and the functions of `src/step.js`. */

import * as program from "tfbox:script/program@1.0.0";
import * as fs from "tfbox:step/fs@1.2.0";
import * as log from "tfbox:step/log@1.2.0";
import * as process from "tfbox:step/process@1.2.0";
import * as secrets from "tfbox:step/secrets@1.2.0";
import * as sections from "tfbox:step/sections@1.2.0";

import { fetch } from "./fetch.js";
import { describe, start } from "./program.js";
import { send } from "./requests.js";
import { Denied, ExactNumber, NotFound, Placeholder, StepError, Withheld, host } from "./tfbox.js";

/**
 * @typedef {{config: string, context: string}} Call
 * @typedef {{name: string, value?: string, sensitive?: boolean, type?: string}} Given
 */

/** @type {Record<string, string>} */
const RETURNS = {
  vars: "an object of values",
  backend: "{type, settings} or nothing",
  files: "nothing; it writes with tfbox.write",
  review: "a list of {severity, message, address}",
  outputs: "{set, remove} or nothing",
  notify: "nothing",
};

/** The keys of a change that need the grant `plan_values`. */
const VALUE_KEYS = ["before", "after", "after_unknown", "before_sensitive", "after_sensitive"];

/** The prototype of a change with no values. A review that took one for `undefined` would pass. */
const WITHOUT_VALUES = {};
for (const key of VALUE_KEYS) {
  Object.defineProperty(WITHOUT_VALUES, key, {
    get() {
      throw new Denied(`\`${key}\` holds the plan's values; add \`plan_values = true\` under \`allow\``);
    },
  });
}

// The engine's own `fetch` tells neither a refusal from a failure, nor the reason for either.
Object.assign(globalThis, { fetch });

/** @param {string} text */
function load(text) {
  // A double keeps any 15 digits, and a reviver makes parsing many times slower.
  if (!/[\d.]{16}|\d[eE][+-]?\d{3}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: any, context?: any) => any} */
  const revive = (_, value, { source }) =>
    typeof value === "number" && /.{16}|[eE][+-]?\d{3}/.test(source) && String(value) !== source
      ? new ExactNumber(source)
      : value;
  return JSON.parse(text, revive);
}

/**
 * `JSON.stringify` alone would write null for NaN, and {} for a promise.
 * @param {unknown} value
 */
function dump(value) {
  return JSON.stringify(value ?? null, (_, it) => {
    if (typeof it === "number" && !Number.isFinite(it)) throw new TypeError(`${it} is not a JSON number`);
    if ([Promise, Map, Set].some((type) => it instanceof type)) throw new TypeError(`${it} is not JSON`);
    return typeof it === "bigint" ? new ExactNumber(String(it)).toJSON() : it;
  });
}

/** @param {Given[]} given */
function inputs(given) {
  const lift = (/** @type {Given} */ { name, value, sensitive }) => {
    if (value === undefined) return new Withheld(name);
    return sensitive ? new Placeholder(load(value)) : load(value);
  };
  return Object.fromEntries(given.map((it) => [it.name, lift(it)]));
}

/** @param {string} text */
function loadPlan(text) {
  const plan = load(text);
  if (!plan.plan_values) {
    const resources = ["resource_changes", "resource_drift", "data_sources"].flatMap((key) => plan[key] ?? []);
    const changes = [...resources.map((it) => it.change), ...Object.values(plan.output_changes ?? {})];
    for (const change of changes.filter(Boolean)) Object.setPrototypeOf(change, WITHOUT_VALUES);
  }
  return plan;
}

/**
 * Anything else would crash the bindings, which cannot say where it came from.
 * @param {unknown} value
 */
function text(value) {
  if (typeof value === "string" || value instanceof String) return String(value);
  throw new TypeError(`expected a string, not ${typeof value}`);
}

/** @param {any} value */
function object(value) {
  if (Object.prototype.toString.call(value) !== "[object Object]") throw new TypeError(`it has ${value} for an object`);
  return value;
}

/** @param {unknown} values */
function assignments(values) {
  const set = Object.entries(object(values)).filter(([, value]) => value !== undefined);
  return set.map(([name, value]) => ({ name, value: text(dump(value)) }));
}

/** @param {() => any} call */
function ask(call) {
  try {
    return call();
  } catch (/** @type {any} */ error) {
    const { tag, val } = error?.payload ?? {};
    if (tag === undefined) throw error;
    throw new (tag === "denied" ? Denied : tag === "not-found" ? NotFound : StepError)(val);
  }
}

/** @type {import("./tfbox.js").Host} */
const sandbox = {
  read: (path) => ask(() => fs.read(text(path))),
  listFiles: (directory) => ask(() => fs.list(text(directory))),
  write: (path, content) => ask(() => fs.write(text(path), content)),
  run: (command, stdin) => ask(() => process.run(command.map(text), stdin)),
  send,
  secret: (name) => ask(() => secrets.get(text(name))),
  encode: (placeholder, encoding) => ask(() => secrets.encode(placeholder, encoding)),
  section: (name) => load(ask(() => sections.read(text(name)))),
  log: (level, message) => log.write(level, String(message)),
};

/**
 * @param {string} kind
 * @param {Call} call
 * @param {unknown} given
 * @param {(returned: any) => unknown} lower
 * @param {object} [more] For the context.
 */
async function enter(kind, call, given, lower, more) {
  const bundle = JSON.parse(new TextDecoder().decode(program.read()));
  try {
    const step = await start(bundle);
    Object.assign(host, sandbox);
    const returned = await step[kind](load(call.config), { ...load(call.context), ...more }, given);
    try {
      return lower(returned);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      throw new StepError(`\`${kind}\` in src/step.js must return ${RETURNS[kind]}: ${error.message}`);
    }
  } catch (error) {
    // The bindings make the WIT's error of a string that is thrown.
    throw error instanceof StepError ? error.message : describe(error, bundle);
  }
}

/** @param {import("./tfbox.js").Finding} finding */
function lowerFinding({ severity, message, address }) {
  if (!["deny", "warn", "note"].includes(severity)) throw new TypeError("a severity is deny, warn or note");
  return { severity, message: text(message), address: address == null ? undefined : text(address) };
}

/** @param {unknown} returned */
function nothing(returned) {
  if (returned !== undefined) throw new TypeError(`it returned ${typeof returned}`);
}

export const vars = {
  /** @type {(call: Call, variables: Given[]) => unknown} */
  run: (call, variables) => enter("vars", call, inputs(variables), assignments),
};

export const backend = {
  /** @type {(call: Call, current: {type?: string, settings: Given[]}) => unknown} */
  run: (call, { type, settings }) =>
    enter("backend", call, { type, settings: inputs(settings) }, (choice) =>
      choice == null ? undefined : { type: text(choice.type), settings: assignments(choice.settings ?? {}) },
    ),
};

export const files = {
  /** @type {(call: Call, variables: Given[]) => unknown} */
  run: (call, variables) => enter("files", call, inputs(variables), nothing),
};

export const review = {
  /** @type {(call: Call, plan: string) => unknown} */
  run: (call, plan) => enter("review", call, loadPlan(plan), (findings) => findings.map(lowerFinding)),
};

export const outputs = {
  /** @type {(call: Call, given: Given[]) => unknown} */
  run(call, given) {
    const types = Object.fromEntries(given.map((it) => [it.name, load(it.type ?? "null")]));
    const lower = (changes = {}) => {
      const { set = {}, remove = [], ...others } = object(changes);
      if (Object.keys(others).length > 0) throw new TypeError(`it has ${Object.keys(others)}`);
      return { set: assignments(set), remove: remove.map(text) };
    };
    return enter("outputs", call, inputs(given), lower, { types });
  },
};

export const notify = {
  /** @type {(call: Call, notice: string) => unknown} */
  run: (call, notice) => enter("notify", call, load(notice), nothing),
};

export const build = {
  /** @param {string} sources */
  async prepare(sources) {
    const { kinds, ...bundle } = JSON.parse(sources);
    try {
      const step = await start(bundle);
      const kind = kinds.find((/** @type {string} */ it) => typeof step[it] !== "function");
      if (kind) throw `step.toml lists \`${kind}\`, so src/step.js needs \`export function ${kind}(...)\``;
    } catch (error) {
      throw describe(error, bundle);
    }
    return new TextEncoder().encode(JSON.stringify(bundle));
  },
};
