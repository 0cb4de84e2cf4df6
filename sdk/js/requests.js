/** Sends the requests of `tfbox.http` and of `fetch` through wasi:http. */

/** @import { ErrorCode, IncomingResponse } from "wasi:http/types@0.2.0" */
/** @import { Answer, Request } from "./http.js" */

import { handle } from "wasi:http/outgoing-handler@0.2.0";
import { Fields, OutgoingBody, OutgoingRequest } from "wasi:http/types@0.2.0";

import { Denied, StepError } from "./tfbox.js";

const MAX_WRITE = 4096;
const MAX_READ = 1n << 20n;

/** The host writes these itself, and wasi:http refuses some of them. */
const HOST_HEADERS = ["connection", "content-length", "host", "transfer-encoding"];

const DISPOSE = Reflect.get(Symbol, "dispose") ?? Symbol.for("dispose");

/** @param {any} resource */
function drop(resource) {
  resource[DISPOSE]();
}

/**
 * Each resource is dropped on every path, and before its parent, since a call may hold only so many.
 * @template R, T
 * @param {R} resource
 * @param {(resource: R) => T} use
 */
function holding(resource, use) {
  try {
    return use(resource);
  } finally {
    drop(resource);
  }
}

/**
 * wasi:http needs an authority, so that is where a secret that is a whole URL goes.
 * @param {string} url
 */
export function absolute(url) {
  return url.startsWith("tfbox_secret_") ? `https://${url}` : url;
}

/**
 * @param {Request} request
 * @returns {Answer}
 */
export function send(request) {
  const outgoing = lower(request);
  const body = outgoing.body();
  let future;
  try {
    future = handle(outgoing, undefined);
  } catch (/** @type {any} */ error) {
    drop(body);
    throw failure(error.payload);
  }

  return holding(future, (answer) => {
    write(body, request.body);
    holding(answer.subscribe(), (ready) => ready.block());
    const result = answer.get().val;
    if (result.tag === "err") throw failure(result.val);
    return holding(result.val, lift);
  });
}

/** @param {Request} request */
function lower({ method, url, headers }) {
  const { protocol, username, password, host, pathname, search } = parse(url);
  if (username || password) throw new StepError("a URL may not hold a login; send an `authorization` header");

  const fields = new Fields();
  for (const [name, value] of headers.filter(([name]) => !HOST_HEADERS.includes(name))) {
    try {
      fields.append(name, new TextEncoder().encode(value));
    } catch {
      drop(fields);
      throw new StepError(`the header \`${name}\` cannot be sent: it is reserved or malformed`);
    }
  }

  const outgoing = new OutgoingRequest(fields);
  try {
    outgoing.setMethod({ tag: "other", val: method });
    outgoing.setScheme({ tag: protocol === "https:" ? "HTTPS" : "HTTP" });
    outgoing.setAuthority(host);
    outgoing.setPathWithQuery(pathname + search);
  } catch {
    drop(outgoing);
    throw new StepError(`\`${method} ${url}\` is no valid request`);
  }
  return outgoing;
}

/** @param {string} url */
function parse(url) {
  try {
    const parsed = new URL(absolute(url));
    if (["http:", "https:"].includes(parsed.protocol)) return parsed;
  } catch {
    // It gets the same message as a URL of another scheme.
  }
  throw new StepError(`\`${url}\` is no http or https URL`);
}

/**
 * @param {OutgoingBody} body
 * @param {Uint8Array} content
 */
function write(body, content) {
  try {
    holding(body.write(), (stream) => {
      for (let start = 0; start < content.length; start += MAX_WRITE) {
        stream.blockingWriteAndFlush(content.slice(start, start + MAX_WRITE));
      }
    });
  } catch (/** @type {any} */ error) {
    // The host stops reading only when it has given up on the request, and then its answer says why.
    if (error.payload.val) drop(error.payload.val);
    return drop(body);
  }
  try {
    OutgoingBody.finish(body, undefined);
  } catch {
    // The answer says why here too.
  }
}

/**
 * @param {IncomingResponse} incoming
 * @returns {Answer}
 */
function lift(incoming) {
  const entries = holding(incoming.headers(), (fields) => fields.entries());
  return {
    status: incoming.status(),
    headers: entries.map(([name, value]) => [name, new TextDecoder().decode(value)]),
    body: holding(incoming.consume(), (body) => holding(body.stream(), read)),
  };
}

/** @param {{blockingRead(length: bigint): Uint8Array}} stream */
function read(stream) {
  const chunks = [];
  try {
    for (;;) chunks.push(stream.blockingRead(MAX_READ));
  } catch (/** @type {any} */ error) {
    const { tag, val } = error.payload;
    if (tag !== "closed") throw new StepError(`the response broke off: ${holding(val, (it) => it.toDebugString())}`);
  }

  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let start = 0;
  for (const chunk of chunks) {
    whole.set(chunk, start);
    start += chunk.length;
  }
  return whole;
}

/** @param {ErrorCode} code */
function failure({ tag, val }) {
  // The host puts its reason and the remedy in the place of these words.
  if (tag === "HTTP-request-denied") return new Denied("the request was denied");
  return new StepError(tag === "internal-error" && val ? String(val) : `the request failed: ${tag}`);
}
