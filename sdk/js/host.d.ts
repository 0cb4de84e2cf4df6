// The WIT's imports, which componentize-js provides. Only main.js and requests.js use them.

declare module "tfbox:script/program@1.0.0" {
  export function read(): Uint8Array;
}

declare module "tfbox:step/fs@1.2.0" {
  export function read(path: string): Uint8Array;
  export function list(directory: string): string[];
  export function write(path: string, content: Uint8Array): void;
}

declare module "tfbox:step/process@1.2.0" {
  export function run(command: string[], stdin: Uint8Array): { status: number; stdout: Uint8Array; stderr: Uint8Array };
}

declare module "tfbox:step/secrets@1.2.0" {
  export function get(name: string): string;
  export function encode(placeholder: string, encoding: string): string;
}

declare module "tfbox:step/sections@1.2.0" {
  export function read(name: string): string;
}

declare module "tfbox:step/log@1.2.0" {
  export function write(level: string, message: string): void;
}

declare module "wasi:http/types@0.2.0" {
  type Result<T, E> = { tag: "ok"; val: T } | { tag: "err"; val: E };
  export type ErrorCode = { tag: string; val?: unknown };

  export class Fields {
    append(name: string, value: Uint8Array): void;
    entries(): [string, Uint8Array][];
  }

  export class OutgoingRequest {
    constructor(headers: Fields);
    setMethod(method: { tag: "other"; val: string }): void;
    setScheme(scheme: { tag: string }): void;
    setAuthority(authority: string): void;
    setPathWithQuery(pathWithQuery: string): void;
    body(): OutgoingBody;
  }

  export class OutgoingBody {
    write(): { blockingWriteAndFlush(contents: Uint8Array): void };
    static finish(body: OutgoingBody, trailers: undefined): void;
  }

  export interface FutureIncomingResponse {
    subscribe(): { block(): void };
    /** Only once, when it is ready. */
    get(): { tag: "ok"; val: Result<IncomingResponse, ErrorCode> };
  }

  export interface IncomingResponse {
    status(): number;
    headers(): Fields;
    consume(): { stream(): { blockingRead(length: bigint): Uint8Array } };
  }
}

declare module "wasi:http/outgoing-handler@0.2.0" {
  import type { FutureIncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.0";

  export function handle(request: OutgoingRequest, options: undefined): FutureIncomingResponse;
}
