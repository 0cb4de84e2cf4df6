/** Turns a bundled module into a script, since the engine can load no module once it is built. */

/** The name by which the script calls `load` of program.js. */
const LOAD = "$tfbox";

/** What takes the place of `import` in a dynamic import. It is as long. */
const LOAD_LATER = "$later";

/**
 * Returns the script, and what it imports, in order. Each line moves down by one, and nothing moves
 * along its line, so the module's source map still serves.
 * @param {string} code A module as rolldown writes it, with its exports in a list.
 * @param {unknown} tree Its syntax tree.
 */
export function toScript(code, tree) {
  const characters = code.split("");
  /** @type {(start: number, end: number, text: string) => void} */
  const replace = (start, end, text) => {
    for (let at = start; at < end; at++) {
      if (characters[at] !== "\n") characters[at] = text[at - start] ?? " ";
    }
  };

  /** @type {Record<"eager" | "lazy" | "getters" | "exports", string[]>} */
  const { eager, lazy, getters, exports } = { eager: [], lazy: [], getters: [], exports: [] };
  walk(tree, (node) => {
    if (node.type === "ImportExpression") {
      if (typeof node.source.value === "string") lazy.push(node.source.value);
      replace(node.start, node.start + LOAD_LATER.length, LOAD_LATER);
    } else if (node.type === "ImportDeclaration") {
      eager.push(node.source.value);
      getters.push(...node.specifiers.map((/** @type {any} */ it) => getter(node.source.value, it)));
      replace(node.start, node.end, ";");
    } else if (node.type === "ExportAllDeclaration") {
      eager.push(node.source.value);
      exports.unshift(`...${loading(node.source.value)}`);
      replace(node.start, node.end, ";");
    } else if (node.type === "ExportNamedDeclaration") {
      for (const { local, exported } of node.specifiers) exports.push(`${quotedName(exported)}: ${local.name}`);
      replace(node.start, node.end, ";");
    }
  });

  // `with` keeps the imports live, as a module's are.
  const scope = `{ __proto__: null, ${LOAD_LATER}: async (path) => ${LOAD}(path), ${getters.join(", ")} }`;
  const loads = eager.map(loading).join(", ");
  const head = `(function (${LOAD}) { ${loads}; with (${scope}) return (async () => { "use strict";`;
  const body = characters.join("").replace(/^#!/, "//");
  return {
    script: `${head}\n${body}\nreturn { ${exports.join(", ")} }; })(); })`,
    imports: [...eager, ...lazy],
  };
}

/**
 * Calls `visit` with each node of a syntax tree.
 * @param {any} node
 * @param {(node: any) => void} visit
 */
function walk(node, visit) {
  if (typeof node !== "object" || node === null) return;
  visit(node);
  for (const child of Object.values(node)) walk(child, visit);
}

/**
 * The expression whose value is a module's namespace.
 * @param {string} path
 */
function loading(path) {
  return `${LOAD}(${JSON.stringify(path)})`;
}

/**
 * The getter of one name that is imported from `path`.
 * @param {string} path
 * @param {any} specifier
 */
function getter(path, { type, local, imported }) {
  const member = type === "ImportNamespaceSpecifier" ? "" : `[${imported ? quotedName(imported) : '"default"'}]`;
  return `get ${local.name}() { return ${loading(path)}${member}; }`;
}

/** @param {any} node An identifier or a string. */
function quotedName(node) {
  return JSON.stringify(node.name ?? node.value);
}
