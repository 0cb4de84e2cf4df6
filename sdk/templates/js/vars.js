/** @import * as tfbox from "../sdk/tfbox.js" */

/**
 * @param {{prefix?: string}} config
 * @param {tfbox.Context} context
 * @returns {tfbox.Values}
 */
export function vars({ prefix = "app" }, context) {
  return { name: `${prefix}-${context.stack}-${context.workspace}` };
}
