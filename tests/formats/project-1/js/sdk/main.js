/** The component's exports: translates between the WIT and the functions of `src/step.js`. */

import * as fs from "tfbox:step/fs@1.0.0";
import * as log from "tfbox:step/log@1.0.0";
import * as process from "tfbox:step/process@1.0.0";
import * as secrets from "tfbox:step/secrets@1.0.0";

import * as step from "../src/step.js";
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
};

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
  secret: (name) => ask(() => secrets.get(text(name))),
  encode: (placeholder, encoding) => ask(() => secrets.encode(placeholder, encoding)),
  log: (level, message) => log.write(level, String(message)),
};
Object.assign(host, sandbox);

/**
 * The exception and the author's frames, innermost first.
 * @param {any} error
 */
function describe(error) {
  if (error instanceof StepError) return error.message;
  const frames = String(error?.stack).matchAll(/^(.*)@.*?\b(src\/.*)$/gm);
  const places = [...frames].map(([, name, place]) => `at ${place}${name && `, in ${name}`}`);
  const message = error instanceof Error || typeof error !== "object" ? String(error) : JSON.stringify(error);
  return [message, ...new Set(places)].join("\n");
}

/**
 * @param {string} kind
 * @param {Call} call
 * @param {unknown} given
 * @param {(returned: any) => unknown} lower
 * @param {object} [more] For the context.
 */
async function enter(kind, call, given, lower, more) {
  try {
    const run = /** @type {Record<string, any>} */ (step)[kind];
    const returned = await run(load(call.config), { ...load(call.context), ...more }, given);
    try {
      return lower(returned);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      throw new StepError(`\`${kind}\` in src/step.js must return ${RETURNS[kind]}: ${error.message}`);
    }
  } catch (error) {
    // The bindings make the WIT's error of a string that is thrown.
    throw describe(error);
  }
}

/** @param {import("./tfbox.js").Finding} finding */
function lowerFinding({ severity, message, address }) {
  if (!["deny", "warn", "note"].includes(severity)) throw new TypeError("a severity is deny, warn or note");
  return { severity, message: text(message), address: address == null ? undefined : text(address) };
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
  run: (call, variables) =>
    enter("files", call, inputs(variables), (returned) => {
      if (returned !== undefined) throw new TypeError(`it returned ${typeof returned}`);
    }),
};

export const review = {
  /** @type {(call: Call, plan: string) => unknown} */
  run: (call, plan) => enter("review", call, load(plan), (findings) => findings.map(lowerFinding)),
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
