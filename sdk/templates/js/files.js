import * as tfbox from "../sdk/tfbox.js";

/**
 * @param {{path?: string}} config
 * @param {tfbox.Context} context
 * @param {tfbox.Inputs} variables
 */
export function files({ path = "out/variables.txt" }, context, variables) {
  const lines = Object.keys(variables).map((name) => `- ${name}\n`);
  tfbox.write(path, `Variables of ${context.stack}:\n${lines.join("")}`);
}
