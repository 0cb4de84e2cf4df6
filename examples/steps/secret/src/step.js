import * as tfbox from "../sdk/tfbox.js";

/** @param {unknown} value */
function base64(value) {
  if (value instanceof tfbox.Placeholder) return value.encoded("base64");
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));
}

/**
 * @param {{name: string, namespace?: string, path: string, keys: string[]}} config
 * @param {tfbox.Context} _context
 * @param {tfbox.Inputs} outputs
 */
export function outputs({ name, namespace, path, keys }, _context, outputs) {
  const missing = keys.find((key) => !Object.hasOwn(outputs, key));
  if (missing) throw new tfbox.StepError(`there is no output \`${missing}\``);
  const data = Object.fromEntries(keys.map((key) => [key, base64(outputs[key])]));
  const manifest = { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, type: "Opaque", data };
  tfbox.write(path, `${JSON.stringify(manifest, null, 2)}\n`);
}
