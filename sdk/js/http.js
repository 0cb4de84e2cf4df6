/**
 * Requests to the URLs that `allow.http` matches, with no promises. A placeholder may stand in a URL,
 * a header or a body.
 */

import { StepError, host, toJson } from "./tfbox.js";

/**
 * @typedef {string | import("./tfbox.js").Placeholder} Text
 * @typedef {{headers?: Record<string, Text>, body?: Text | Uint8Array, json?: unknown}} Options
 * @typedef {{method: string, url: string, headers: [string, string][], body: Uint8Array}} Request A
 *   request as the host gets it. The names of its headers are in lower case.
 * @typedef {{status: number, headers: [string, string][], body: Uint8Array}} Answer What the host
 *   returns for it.
 */

/** How many characters of a response's body an error shows. */
const EXCERPT_LENGTH = 500;

/** A whole response, of any status. */
export class HttpResponse {
  /** @param {Answer} answer */
  constructor({ status, headers, body }) {
    this.status = status;
    this.headers = headers;
    this.body = body;
  }

  /** Whether the status is from 200 to 299. */
  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  /** Returns the response if it is `ok`, and otherwise fails the step with the start of its body. */
  requireSuccess() {
    if (this.ok) return this;
    const excerpt = new TextDecoder().decode(this.body).trim().slice(0, EXCERPT_LENGTH);
    throw new StepError(`the server answered ${this.status}${excerpt && `: ${excerpt}`}`);
  }

  /**
   * The first header of that name, in any case.
   * @param {string} name
   */
  header(name) {
    return this.headers.find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
  }

  /** The body as UTF-8. A byte-order mark is dropped. */
  text() {
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(this.body);
    } catch {
      throw new StepError("the response is not UTF-8");
    }
  }

  /** The body as JSON. */
  json() {
    const text = this.text();
    try {
      return JSON.parse(text);
    } catch (/** @type {any} */ error) {
      throw new StepError(`the response, with status ${this.status}, is not JSON: ${error.message}`);
    }
  }
}

/**
 * Sends a request with a `body`, or with `json`, in which each `Placeholder` is properly quoted. It
 * throws `Denied` if the grant does not match, and `StepError` if there is no response.
 * @param {string} method
 * @param {Text} url
 * @param {Options} [options]
 */
export function request(method, url, { headers = {}, body, json } = {}) {
  const named = new Map(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), String(value)]));
  if (json !== undefined) {
    if (body !== undefined) throw new TypeError("a request has a `body` or `json`, not both");
    named.set("content-type", named.get("content-type") ?? "application/json");
  }
  const content = json === undefined ? (body ?? "") : toJson(json, { compact: true });
  if (!(content instanceof Uint8Array || Object(content) instanceof String)) {
    throw new TypeError("a `body` is a string or a Uint8Array; give any other value as `json`");
  }

  const bytes = content instanceof Uint8Array ? content : new TextEncoder().encode(String(content));
  const answer = host.send({ method: method.toUpperCase(), url: String(url), headers: [...named], body: bytes });
  return new HttpResponse(answer);
}

/**
 * As `request`, for GET.
 * @param {Text} url
 * @param {Pick<Options, "headers">} [options]
 */
export function get(url, options) {
  return request("GET", url, options);
}

/**
 * As `request`, for POST.
 * @param {Text} url
 * @param {Options} [options]
 */
export function post(url, options) {
  return request("POST", url, options);
}
