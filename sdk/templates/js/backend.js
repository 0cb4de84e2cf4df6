/** @import * as tfbox from "../sdk/tfbox.js" */

/**
 * @param {{directory?: string}} config
 * @param {tfbox.Context} context
 * @returns {tfbox.Backend | undefined}
 */
export function backend({ directory = "state" }, context) {
  return { type: "local", settings: { path: `${directory}/${context.stack}.tfstate` } };
}
