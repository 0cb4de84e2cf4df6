import * as tfbox from "../sdk/tfbox.js";

/**
 * @param {{url: string}} config
 * @param {tfbox.Context} _context
 * @param {tfbox.Notice} notice
 */
export function notify({ url }, _context, notice) {
  tfbox.http.post(url, { json: { text: notice.headline } }).requireSuccess();
}
