/**
 * Write tfbox steps in JavaScript. `src/step.js` exports a function for each kind that
 * `step.toml` lists. It may be `async`.
 *
 *     vars(config, context, variables: Inputs): Values
 *     backend(config, context, current: CurrentBackend): Backend | undefined
 *     files(config, context, variables: Inputs): void
 *     review(config, context, plan: Plan): Finding[]
 *     outputs(config, context, outputs: Inputs): OutputChanges
 */

/**
 * @typedef {Record<string, any>} Values JSON values by name.
 * @typedef {Values} Inputs Variables, outputs or settings. A sensitive one is a `Placeholder`, or
 *   else `Withheld`.
 * @typedef {{step: string, stack: string, workspace: string, types?: Values}} Context The step's
 *   name, the stack's (as `{stack}` gives it), the selected workspace, and the type of each output.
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
 * @typedef {object} Change What happens to a resource. Values need the `plan_values` grant.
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
 * @property {Change} change
 *
 * @typedef {object} Plan The masked plan.
 * @property {boolean} plan_values
 * @property {Resource[]} resource_changes Also the resources that do not change.
 * @property {Resource[]} resource_drift
 * @property {Record<string, Change>} output_changes
 */

/**
 * @typedef {object} Host
 * @property {(path: string) => Uint8Array} read
 * @property {(directory: string) => string[]} listFiles
 * @property {(path: string, content: Uint8Array) => void} write
 * @property {(command: string[], stdin: Uint8Array) => Finished} run
 * @property {(name: string) => string} secret
 * @property {(placeholder: string, encoding: Encoding) => string} encode
 * @property {(level: Level, message: string) => void} log
 */

/** What the functions below call. A test outside the sandbox can assign its own to it. */
export const host = /** @type {Host} */ (
  new Proxy(/** @type {Record<PropertyKey, unknown>} */ ({}), { get: (own, name) => own[name] ?? tooEarly })
);

function tooEarly() {
  throw new Error("code at the top of a module runs at build time; call tfbox inside the step's function");
}

/** Fails the step with a message for its user, and no stack trace. */
export class StepError extends Error {}

/** The step has no grant for it, or no grant can allow it. */
export class Denied extends StepError {}

/** The file, directory or program does not exist. */
export class NotFound extends StepError {}

/**
 * Stands for a secret. The host puts the secret's bare text in its place after the step ends.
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
  if (Object(content) instanceof String || Object(content) instanceof Withheld) return new TextEncoder().encode(content);
  throw new TypeError(`expected a string or a Uint8Array, not ${typeof content}`);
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
  const content = read(path);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(content);
  } catch {
    throw new StepError(`${path} is not UTF-8; save it as UTF-8`);
  }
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
 * Returns a placeholder for a secret that `allow.secrets` lists.
 * @param {string} name
 */
export function secret(name) {
  return new Placeholder(host.secret(name));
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
 */
export function toJson(value) {
  const bare = new Set();
  const encode = (/** @type {string} */ _, /** @type {unknown} */ it) => {
    if (!(it instanceof Placeholder)) return it;
    const encoded = String(it.encoded("json"));
    bare.add(encoded);
    return encoded;
  };
  let text = JSON.stringify(value, encode, 2);
  for (const placeholder of bare) text = text.replaceAll(`"${placeholder}"`, placeholder);
  return `${text}\n`;
}
