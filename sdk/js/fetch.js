/** The standard `fetch`, over the host's `send`. */

import { absolute } from "./requests.js";
import { host } from "./tfbox.js";

/** The statuses with which a `Response` may have no body. */
const BODILESS = [204, 205, 304];

/**
 * It rejects with `Denied` if the grant does not match, and with `StepError` if there is no response.
 * @param {RequestInfo | URL} input
 * @param {RequestInit} [init]
 */
export async function fetch(input, init) {
  const request = new Request(input instanceof Request ? input : absolute(String(input)), init);
  request.signal?.throwIfAborted();
  const { method, url } = request;
  /** @type {[string, string][]} */
  const headers = [];
  request.headers.forEach((value, name) => {
    headers.push([name, value]);
  });

  const answer = host.send({ method, url, headers, body: new Uint8Array(await request.arrayBuffer()) });
  const body = BODILESS.includes(answer.status) ? null : /** @type {BodyInit} */ (answer.body);
  const response = new Response(body, { status: answer.status, headers: answer.headers });
  return Object.defineProperty(response, "url", { value: url });
}
