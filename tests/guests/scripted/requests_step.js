// Sends requests with the SDK's client or the standard one. `requests_step.py` does the same.

import * as tfbox from "../sdk/tfbox.js";

/** @typedef {(url: string, headers: Record<string, string>, body: string) => Promise<any[]>} Send */

/** @type {Send} */
async function withSdk(url, headers, body) {
  const response = tfbox.http.post(url, { headers, body }).requireSuccess();
  return [response.status, response.header("X-Given"), response.text()];
}

/** @type {Send} */
async function withStandard(url, headers, body) {
  const response = await fetch(url, { method: "POST", headers, body });
  return [response.status, response.headers.get("X-Given"), await response.text()];
}

/** @param {Record<string, any>} config */
export async function exchange({ client, url = tfbox.secret("url"), times = 1, length = 1, goes_on }) {
  const send = client === "sdk" ? withSdk : withStandard;
  const headers = { Authorization: `Bearer ${tfbox.secret("token")}` };
  let v;
  for (let sent = 0; sent < times; sent++) {
    try {
      const [status, given, text] = await send(url, headers, "é".repeat(length));
      v = [status, given, text.split("é").length - 1];
    } catch (error) {
      if (!(goes_on && error instanceof tfbox.Denied)) throw error;
      v = "denied";
    }
  }
  return { v };
}
