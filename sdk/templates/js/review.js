/** @import * as tfbox from "../sdk/tfbox.js" */

/**
 * @param {{disposable?: string[]}} config
 * @param {tfbox.Context} _context
 * @param {tfbox.Plan} plan
 * @returns {tfbox.Finding[]}
 */
export function review({ disposable = [] }, _context, plan) {
  return plan.resource_changes
    .filter(({ type, change }) => change.actions.includes("delete") && !disposable.includes(type))
    .map(({ address }) => ({ severity: "deny", message: "it would be deleted", address }));
}
