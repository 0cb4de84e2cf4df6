/** @import * as tfbox from "../sdk/tfbox.js" */

/**
 * @param {{name?: string}} config
 * @param {tfbox.Context} context
 * @param {tfbox.Inputs} outputs
 * @returns {tfbox.OutputChanges}
 */
export function outputs({ name = "summary" }, context, outputs) {
  return { set: { [name]: `${context.stack} has ${Object.keys(outputs).join(", ")}` } };
}
