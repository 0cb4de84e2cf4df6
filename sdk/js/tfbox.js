/**
 * Write tfbox steps in JavaScript. `src/step.js` exports a function for each kind that
 * `step.toml` lists. It may be `async`.
 *
 *     vars(config, context, variables: Inputs): Values
 *     backend(config, context, current: CurrentBackend): Backend | undefined
 *     files(config, context, variables: Inputs): void
 *     review(config, context, plan: Plan): Finding[]
 *     outputs(config, context, outputs: Inputs): OutputChanges
 *     notify(config, context, notice: Notice): void
 */

export * as http from "./http.js";

/**
 * @typedef {Record<string, any>} Values JSON values by name.
 * @typedef {Values} Inputs Variables, outputs or settings. A sensitive one is a `Placeholder`, or
 *   else `Withheld`.
 * @typedef {{type?: string, settings: Inputs}} CurrentBackend The type that an earlier step or the
 *   module chose, and what earlier steps set.
 * @typedef {{type: string, settings?: Values}} Backend A step's choice. Its settings are laid over
 *   the earlier ones if the type is unchanged.
 * @typedef {{severity: "deny" | "warn" | "note", message: string, address?: string}} Finding
 * @typedef {{set?: Values, remove?: string[]}} OutputChanges
 * @typedef {"json" | "base64" | "url" | "shell" | "dotenv"} Encoding
 * @typedef {"debug" | "info" | "warn"} Level
 * @typedef {{status: number, stdout: Uint8Array, stderr: Uint8Array}} Finished
 */

/**
 * @typedef {object} Context
 * @property {string} step The step's name.
 * @property {string} stack The stack's name, as `{stack}` gives it.
 * @property {string} workspace
 * @property {Values} [types] For an `outputs` step, each output's type, as in `terraform output -json`.
 * @property {string} [operation] Why the step is called, such as `plan`, `apply`, `destroy`, `drift`,
 *   `output` or `render`.
 * @property {string} [run_id]
 * @property {string} [commit]
 * @property {string} [branch]
 * @property {string} [actor]
 */

/**
 * @typedef {object} Notice How a run ended. The summary and the Markdown have values only with the
 *   `plan_values` grant.
 * @property {"planned" | "unchanged" | "denied" | "applied" | "destroyed" | "drifted" | "failed"} outcome
 * @property {string} headline
 * @property {(Omit<Finding, "address"> & {step: string, address: string | null})[]} findings
 * @property {Values | null} summary
 * @property {string} markdown
 * @property {string | null} error
 */

/**
 * @typedef {object} Change What happens to a resource. Without the `plan_values` grant, reading a
 *   value throws `Denied`.
 * @property {string[]} actions
 * @property {string[]} changed
 * @property {any} [before]
 * @property {any} [after]
 * @property {any} [after_unknown]
 *
 * @typedef {object} Resource One resource instance, with Terraform's field names.
 * @property {string} address
 * @property {"managed" | "data"} mode
 * @property {string} type
 * @property {string} name
 * @property {string} provider_name
 * @property {"create" | "update" | "replace" | "delete" | "read" | "import" | "move" | "forget" | "no-op"} action
 * @property {string[]} [provisioners]
 * @property {Change} change
 *
 * @typedef {object} Plan The masked plan.
 * @property {boolean} plan_values
 * @property {Resource[]} resource_changes Also the resources that do not change.
 * @property {Resource[]} resource_drift
 * @property {Resource[]} data_sources Those that were read while planning.
 * @property {Record<string, Change>} output_changes
 * @property {boolean} [complete]
 * @property {boolean} [applyable]
 * @property {any[]} [checks]
 * @property {Section[]} sections What `section` can return.
 *
 * @typedef {"variables" | "planned_values" | "configuration"} Section
 */

/**
 * @typedef {object} Host
 * @property {(path: string) => Uint8Array} read
 * @property {(directory: string) => string[]} listFiles
 * @property {(path: string, content: Uint8Array) => void} write
 * @property {(command: string[], stdin: Uint8Array) => Finished} run
 * @property {(request: import("./http.js").Request) => import("./http.js").Answer} send
 * @property {(name: string) => string} secret
 * @property {(placeholder: string, encoding: Encoding) => string} encode
 * @property {(name: Section) => any} section
 * @property {(level: Level, message: string) => void} log
 */

/** What the functions below call. A test outside the sandbox can assign its own to it. */
export const host = /** @type {Host} */ (
  new Proxy(/** @type {Record<PropertyKey, unknown>} */ ({}), { get: (own, name) => own[name] ?? tooEarly })
);

function tooEarly() {
  throw new Error("code at the top of a module also runs at build time; call tfbox inside the step's function");
}

/** Fails the step with a message for its user, and no stack trace. */
export class StepError extends Error {}

/** The step has no grant for it, or no grant can allow it. */
export class Denied extends StepError {}

/** The file, directory or program does not exist. */
export class NotFound extends StepError {}

/**
 * Stands for a secret. The host puts the secret's bare text in its place, out of the step's sight.
 * Inside a file format or a URL, use `encoded` or `toJson`, or a quote in the secret breaks it.
 */
export class Placeholder extends String {
  /**
   * Returns a placeholder for one encoding. json, shell and dotenv bring their own quotes.
   * @param {Encoding} encoding
   */
  encoded(encoding) {
    return new Placeholder(host.encode(String(this), encoding));
  }
}

/** A sensitive value that the step was not granted. Using it as text fails the step. */
export class Withheld {
  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  /** @returns {never} */
  toString() {
    throw new Denied(`\`${this.name}\` is sensitive; add \`sensitive = ["${this.name}"]\` under \`allow\``);
  }

  toJSON() {
    return this.toString();
  }
}

/** A number with more digits than JavaScript keeps. It is rounded only in arithmetic. */
export class ExactNumber {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  valueOf() {
    return Number(this.text);
  }

  toString() {
    return this.text;
  }

  toJSON() {
    return /** @type {any} */ (JSON).rawJSON(this.text);
  }
}

/** @param {string | Uint8Array} content */
function bytes(content) {
  if (content instanceof Uint8Array) return content;
  if ([String, Withheld].some((type) => Object(content) instanceof type)) return new TextEncoder().encode(content);
  throw new TypeError(`expected a string or a Uint8Array, not ${typeof content}`);
}

/**
 * @param {Uint8Array} content
 * @param {string} complaint The message if it is not UTF-8.
 */
function decode(content, complaint) {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(content);
  } catch {
    throw new StepError(complaint);
  }
}

/**
 * Reads a file that `allow.read` matches, by its path from the stack's directory.
 * @param {string} path
 */
export function read(path) {
  return host.read(path);
}

/**
 * As `read`, for UTF-8. A byte-order mark is dropped.
 * @param {string} path
 */
export function readText(path) {
  return decode(read(path), `${path} is not UTF-8; save it as UTF-8`);
}

/**
 * Lists the files at any depth below `directory` that `allow.read` matches.
 * @param {string} directory
 */
export function listFiles(directory) {
  return host.listFiles(directory);
}

/**
 * Writes a file that `allow.write` matches, once the step has succeeded.
 * @param {string} path
 * @param {string | Uint8Array} content
 */
export function write(path, content) {
  host.write(path, bytes(content));
}

/**
 * Runs a command that `allow.exec` or `allow.exec_unconfined` matches, and waits for it.
 * @param {string[]} command
 * @param {string | Uint8Array} [stdin]
 */
export function run(command, stdin = "") {
  if (!Array.isArray(command)) throw new TypeError('a command is a list, such as ["date", "+%Y"]');
  return host.run(command, bytes(stdin));
}

/**
 * Returns what a command prints, less the last line ending. It fails unless that exits with 0.
 * @param {string[]} command
 */
export function output(command) {
  const { status, stdout, stderr } = run(command);
  if (status !== 0) {
    const printed = [stdout, stderr].map((it) => new TextDecoder().decode(it).trimEnd());
    throw new StepError([`\`${command[0]}\` exited with ${status}`, ...printed.filter(Boolean)].join("\n"));
  }
  return decode(stdout, `the output of \`${command[0]}\` is not UTF-8`).replace(/\r?\n$/, "");
}

/**
 * Returns a placeholder for a secret that `allow.secrets` lists.
 * @param {string} name
 */
export function secret(name) {
  return new Placeholder(host.secret(name));
}

/**
 * Returns a large part of the plan under review, masked. It needs `allow.plan_values`.
 * @param {Section} name
 */
export function section(name) {
  return host.section(name);
}

/**
 * Records a message, which is shown when the step ends. `console.log` works too.
 * @param {string} message
 * @param {Level} [level]
 */
export function log(message, level = "info") {
  host.log(level, message);
}

/**
 * JSON, which is valid YAML too, in which each `Placeholder` is filled in properly quoted.
 * @param {unknown} value
 * @param {{compact?: boolean}} [options] With `compact`, it has no spaces and no line ending.
 */
export function toJson(value, { compact = false } = {}) {
  const bare = new Set();
  const encode = (/** @type {string} */ _, /** @type {unknown} */ it) => {
    if (!(it instanceof Placeholder)) return it;
    const encoded = String(it.encoded("json"));
    bare.add(encoded);
    return encoded;
  };
  let text = JSON.stringify(value, encode, compact ? 0 : 2);
  for (const placeholder of bare) text = text.replaceAll(`"${placeholder}"`, placeholder);
  return compact ? text : `${text}\n`;
}
