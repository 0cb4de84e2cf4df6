/**
 * Splits a step into its author's code and what the interpreter holds: the SDK and the packages.
 * `tfbox step build` runs it with Node, in the project, as `bundle.mjs TOOL KIND...`. It prints
 * `{interpreter, bundle}`, a module for componentize-js and a `Bundle` of program.js, or `{mistake}`.
 */

import { realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, relative, resolve, sep } from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { stripVTControlCharacters } from "node:util";

import { toScript } from "./to-script.mjs";

/** @typedef {(this: any, specifier: string, importer: string | undefined, how: {kind: string}) => Promise<unknown>} Resolver */

const [tool, ...kinds] = process.argv.slice(2);

const STEP = resolve("src/step.js");

/** The WIT's imports, which componentize-js provides. */
const HOST_IMPORT = /^(tfbox|wasi):/;

/** Begins the ID of a module that throws, in the place of one that cannot be had. */
const ABSENT = "\0absent:";

/** An error of the author's, whose message is all that is shown. */
class Mistake extends Error {}

/**
 * Loads a module of rolldown, from the project or else from beside componentize-js.
 * @param {string} name
 */
function importBundler(name) {
  const paths = [process.cwd(), dirname(realpathSync(tool))];
  try {
    return import(pathToFileURL(createRequire(import.meta.url).resolve(name, { paths })).href);
  } catch {
    throw new Mistake("rolldown is not installed; in the step's directory, run `npm ci`");
  }
}

/** @param {string} id */
function isPackage(id) {
  return relative(".", id).split(sep).includes("node_modules");
}

/**
 * Why an import cannot be had, with the remedy.
 * @param {string} specifier
 * @param {string} importer
 */
function whyAbsent(specifier, importer) {
  if (isBuiltin(specifier) || specifier.startsWith("node:")) {
    const remedy = isPackage(importer) ? "a package that also runs in a browser" : "sdk/tfbox.js or `fetch`";
    return `\`${specifier}\` is a module of Node, and a step does not run in Node; use ${remedy}`;
  }
  if (/^[./#]/.test(specifier)) return `\`${specifier}\` does not exist; correct the path`;
  const name = specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
  return `\`${specifier}\` is not installed; in the step's directory, run \`npm install ${name}\``;
}

/**
 * A message of rolldown's, with its place.
 * @param {any} log
 */
function explain({ code, message, exporter, id, loc }) {
  const file = loc?.file ?? id;
  const summary = stripVTControlCharacters(message).split("\n")[0].replace(/^\[\w+\] (Error: )?/, "");
  const problem = code === "UNRESOLVED_IMPORT" ? whyAbsent(exporter, file) : summary;
  return file && loc ? `${problem}\nat ${relative(".", file)}:${loc.line}:${loc.column + 1}` : problem;
}

/** Packages often try for what may not be there, so such a try fails only when it is made. */
const optionalImports = {
  name: "optional-imports",
  /** @type {Resolver} */
  async resolveId(specifier, importer, { kind }) {
    if (!importer || kind === "import-statement" || !isPackage(importer)) return null;
    return (await this.resolve(specifier, importer, { kind })) ?? ABSENT + whyAbsent(specifier, importer);
  },
  /** @param {string} id */
  load: (id) => (id.startsWith(ABSENT) ? `throw new Error(${JSON.stringify(id.slice(ABSENT.length))});` : null),
};

/** Leaves out the SDK and the packages, which are then imported by their paths from the project. */
const ownCodeOnly = {
  name: "own-code-only",
  /** @type {Resolver} */
  async resolveId(specifier, importer, { kind }) {
    // What `require` returns is no namespace, so such a module is bundled with the author's.
    if (!importer || kind === "require-call" || isPackage(importer)) return null;
    const id = (await this.resolve(specifier, importer, { kind }))?.id;
    if (!id || !(isPackage(id) || dirname(id) === realpathSync("sdk"))) return null;
    return { id: relative(".", id), external: "absolute" };
  },
};

/**
 * Bundles `input` into one module.
 * @param {string} input
 * @param {object[]} plugins
 * @param {boolean} [sourcemap]
 */
async function bundle(input, plugins, sourcemap = false) {
  const { rolldown } = await importBundler("rolldown");
  /** @type {unknown[]} */
  const problems = [];
  const build = await rolldown({
    input,
    plugins: [...plugins, optionalImports],
    platform: "browser",
    external: HOST_IMPORT,
    transform: { define: { "process.env.NODE_ENV": '"production"', "import.meta": "{}" } },
    // rolldown would leave these for the run to find.
    onLog: (/** @type {string} */ _, /** @type {any} */ log) => {
      const isOwn = log.id && !isPackage(log.id);
      if (log.code === "UNRESOLVED_IMPORT" || (log.code === "IMPORT_IS_UNDEFINED" && isOwn)) problems.push(log);
    },
  });

  try {
    const options = { dir: ".", codeSplitting: false, keepNames: true, sourcemap: sourcemap && "hidden" };
    const { output } = await build.generate(options);
    if (problems.length === 0) return output[0];
  } catch (/** @type {any} */ error) {
    if (!error.errors) throw error;
    problems.push(...error.errors);
  } finally {
    await build.close();
  }
  throw new Mistake([...new Set(problems.slice(0, 5).map(explain))].join("\n"));
}

/**
 * Bundles the component's exports with the modules that it is to hold.
 * @param {string[]} held
 */
async function bundleInterpreter(held) {
  const quoted = (/** @type {string} */ path) => JSON.stringify(resolve(path));
  const lines = [
    `export { build, ${kinds.join(", ")} } from ${quoted("sdk/main.js")};`,
    `import { hold } from ${quoted("sdk/program.js")};`,
    ...held.map((path) => `await hold(${JSON.stringify(path)}, () => import(${quoted(path)}));`),
  ];
  // Its ending makes a CommonJS package's default export what it is in Node.
  const entry = resolve("interpreter.mjs");
  const made = {
    name: "entry",
    resolveId: (/** @type {string} */ id) => (id === entry ? id : null),
    load: (/** @type {string} */ id) => (id === entry ? lines.join("\n") : null),
  };
  return (await bundle(entry, [made])).code;
}

async function split() {
  // Only with the packages in sight can rolldown tell that one lacks a name that the step imports.
  await bundle(STEP, []);

  const { code, map } = await bundle(STEP, [ownCodeOnly], true);
  const { parseAst } = await importBundler("rolldown/parseAst");
  const { script, imports } = toScript(code, parseAst(code));
  const direct = imports.find((it) => HOST_IMPORT.test(it));
  if (direct) throw new Mistake(`\`${direct}\` is for the SDK alone to import; use sdk/tfbox.js or \`fetch\``);

  // The SDK is always held, so that beginning to import it builds no new interpreter.
  const sdk = relative(".", realpathSync("sdk/tfbox.js"));
  return {
    interpreter: await bundleInterpreter([...new Set([sdk, ...imports])]),
    bundle: { code: script, files: map?.sources ?? [], mappings: `;${map?.mappings ?? ""}` },
  };
}

const result = await split().catch((error) => {
  if (error instanceof Mistake) return { mistake: error.message };
  throw error;
});
process.stdout.write(JSON.stringify(result));
