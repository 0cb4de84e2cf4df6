// The WIT's imports, which componentize-js provides. Only main.js uses them.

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
