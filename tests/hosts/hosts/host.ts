// What the scenarios need to know about a host: how to start it, and how to call its own tools.

import type { Call } from "../model/protocol.ts";

/**
 * What the user has told the host about the command `touch`, and about changing files in the folder
 * `protected`. With "deny" they may not be read either.
 */
export type Permission = "allow" | "ask" | "deny";

export type Setup = {
  /** An empty home folder. */
  home: string;
  project: string;
  /** A folder outside the project, in which the agent may also work. */
  outside: string;
  /** The address of the scripted model. */
  url: string;
  prompt: string;
  permission: Permission;
  /** Whether to connect `fileward mcp`. */
  mcp: boolean;
  /** Whether Codex's sandbox lets commands write in `.git`. By Codex's default it does not. */
  writableGit: boolean;
};

export type Launch = {
  args: string[];
  env: Record<string, string>;
  /** The user's settings, by their paths in the home folder. An object is written as JSON. */
  files: Record<string, string | object>;
};

/** Paths are absolute. */
export type Tools = {
  read(path: string): Call;
  /** Replaces one whole line. */
  edit(path: string, line: string, replacement: string): Call;
  write(path: string, content: string): Call;
  shell(command: string): Call;
  /** The `read` tool of `fileward mcp`. */
  mcpRead(path: string): Call;
};

export type Host = {
  /** Its command, which is also how its sessions' names start. */
  name: string;
  /** Tells two set-ups of one host apart. */
  variant?: string;
  launch(setup: Setup): Launch;
  tools: Tools;
  /** Matches the result of an edit or a write that the host reports as done. */
  done: RegExp;
  /** Matches what the host prints for its user when fileward fails. */
  warning: RegExp;
  /** Whether fileward makes the changes itself, in place of the host's tools. */
  replaced?: true;
  /** Whether the host by itself refuses to write over a file that changed since it was read. */
  refusesStaleWrites?: true;
  /** Whether the model's only way to write is a patch, which cannot replace a file. */
  onlyPatches?: true;
  /** The most bytes of an MCP reply that the host shows, if that is less than fileward's usual cap. */
  mcpBytes?: number;
  subagents?: {
    /** Whether the host tells fileward which sub-agent makes a call. */
    named: boolean;
    start(prompt: string): Call;
    /** How a sub-agent ends its task, if not with words. */
    finish?: Call;
  };
};
