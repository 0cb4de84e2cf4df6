/** The author's own code, which the interpreter is handed at each call as `bundle.mjs` made it. */

/**
 * @typedef {object} Bundle
 * @property {string} code A script whose value is a function, of `load` below, that runs the top level.
 * @property {string[]} files The paths of the sources.
 * @property {string} mappings Those of a source map, from `code` to `files`.
 */

/** What stack traces call the code. */
const NAME = "tfbox-program";

/** Matches the message about a global that only Node has. */
const NODE_GLOBAL = /\b(process|Buffer|require|global|__dirname|__filename) is not defined/;

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * The SDK's and the packages' modules, by path, or what each threw as it loaded.
 * @type {Map<string, {module: object} | {error: unknown}>}
 */
const held = new Map();

/**
 * Keeps a module, while the interpreter is built.
 * @param {string} path
 * @param {() => Promise<object>} importing
 */
export async function hold(path, importing) {
  try {
    held.set(path, { module: await importing() });
  } catch (error) {
    held.set(path, { error });
  }
}

/** @param {string} path */
function load(path) {
  const entry = /** @type {any} */ (held.get(path));
  if (!entry) throw new Error(`a step holds only what its source names, so write \`import("${path}")\` with a literal`);
  if (entry.module) return entry.module;
  throw new Error(`${path} fails as it loads in a step: ${entry.error?.message ?? entry.error}`);
}

/**
 * Runs the top level of `src/step.js`, and returns its exports.
 * @param {Bundle} bundle
 * @returns {Promise<Record<string, any>>}
 */
export function start({ code }) {
  // biome-ignore lint/security/noGlobalEval: this is the step
  const evaluate = globalThis.eval;
  return evaluate(`${code}\n//# sourceURL=${NAME}`)(load);
}

/**
 * The exception and the author's frames, innermost first.
 * @param {any} error
 * @param {Bundle} bundle
 */
export function describe(error, bundle) {
  const frames = String(error?.stack).matchAll(new RegExp(`^(?:async\\*)?(.*)@${NAME}:(\\d+):(\\d+)$`, "gm"));
  const places = [...frames].flatMap(([, name, line, column]) => {
    const place = locate(bundle, Number(line) - 1, Number(column) - 1);
    return place ? [`at ${place}${/^[\w$]+$/.test(name) ? `, in ${name}` : ""}`] : [];
  });
  const message = error instanceof Error || typeof error !== "object" ? String(error) : JSON.stringify(error);
  const remedy = NODE_GLOBAL.test(message) ? ["a step does not run in Node; use what also runs in a browser"] : [];
  return [message, ...new Set(places), ...remedy].join("\n");
}

/**
 * The place in the sources of a place in the code, whose line and column count from 0.
 * @param {Bundle} bundle
 * @param {number} line
 * @param {number} column
 */
function locate({ files, mappings }, line, column) {
  // The column in the code, and then the file, line and column in the sources. Each is a running sum.
  const sums = [0, 0, 0, 0];
  let place;
  for (const [index, segments] of mappings.split(";", line + 1).entries()) {
    sums[0] = 0;
    for (const segment of segments.split(",").filter(Boolean)) {
      for (const [field, delta] of numbers(segment).slice(0, 4).entries()) sums[field] += delta;
      if (index === line && (!place || sums[0] <= column)) place = `${files[sums[1]]}:${sums[2] + 1}:${sums[3] + 1}`;
    }
  }
  return place;
}

/**
 * Decodes a source map's segment. Each number has five bits a digit, and its sign in the lowest.
 * @param {string} segment
 */
function numbers(segment) {
  return (segment.match(/[g-z0-9+/]*[A-Za-f]/g) ?? []).map((digits) => {
    const value = [...digits].reduceRight((sum, digit) => sum * 32 + (BASE64.indexOf(digit) & 31), 0);
    return value & 1 ? -(value >> 1) : value >> 1;
  });
}
