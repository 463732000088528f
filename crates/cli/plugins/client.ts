// Talks to `fileward hook HOST`: one process, one JSON request and one JSON reply for each event.

import { spawn } from "node:child_process";

export interface HookRequest {
  event: "before" | "after" | "preview" | "change" | "idle" | "end";
  /** The host's id for the agent or sub-agent. */
  session: string;
  /** For a sub-agent, the id of the top-level agent. */
  parent?: string;
  cwd: string;
  call?: string;
  tool?: string;
  input?: object;
  /** After a read or a shell command, the text as the model sees it. */
  output?: string;
  failed?: boolean;
}

export interface FileChange {
  path: string;
  action: "add" | "update" | "delete" | "move";
  from?: string;
  diff: string;
}

export interface HookReply {
  /** The session's short name. It is empty if fileward did not answer. */
  session: string;
  refusal?: string;
  notices: string[];
  warning?: string;
  /** Fileward has done nothing, and the host should do as it would without it. */
  pass?: boolean;
  /** What changed, with links followed. */
  files?: FileChange[];
  /** The call's paths as it spelled them. */
  paths?: string[];
}

/** Fileward ends its own waits long before this, so it only stops a program that hangs. */
const HANG_MS = 60_000;

const OUTCOME_UNKNOWN =
  "fileward stopped during this change, which may or may not have been made. " +
  "Read the file before you try again.";

export class Fileward {
  private readonly host: string;
  private readonly untold = new Map<string, string[]>();
  private readonly warned = new Set<string>();
  private answering = false;

  constructor(host: "pi" | "opencode") {
    this.host = host;
  }

  /**
   * Sends one event, and never throws. It takes no abort signal, because only the reply says
   * whether a change was made. Each warning goes to `warn` once.
   */
  async send(request: HookRequest, warn: (text: string) => void): Promise<HookReply> {
    let reply: HookReply;
    try {
      reply = parseReply(await runHook(this.host, { ...request, pid: process.pid }));
      this.answering = true;
    } catch (error) {
      const { message, syscall } = error as NodeJS.ErrnoException;
      const warning = `fileward is not guarding this agent's changes: ${message}`;
      // It may have died after its commit, and the host would then make the change a second time.
      const unknown = request.event === "change" && this.answering && !syscall;
      const outcome = unknown ? { refusal: OUTCOME_UNKNOWN } : { pass: true };
      reply = { session: "", notices: [], warning, ...outcome };
      this.answering = false;
    }
    if (reply.warning && !this.warned.has(reply.warning)) {
      this.warned.add(reply.warning);
      warn(reply.warning);
    }
    // The change that follows a preview brings the same notices again.
    if (request.event !== "preview" || reply.refusal) this.tell(request.session, ...reply.notices);
    return reply;
  }

  /** Keeps notices for the session's next tool result that can carry them. */
  tell(session: string, ...notices: string[]): void {
    if (notices.length === 0) return;
    this.untold.set(session, [...(this.untold.get(session) ?? []), ...notices]);
  }

  /** Returns `text` followed by the notices that the session has not had yet. */
  withNotices(session: string, text: string): string {
    const notices = new Set(this.untold.get(session));
    this.untold.delete(session);
    return [text, ...notices].filter(Boolean).join("\n\n");
  }
}

function runHook(host: string, request: object): Promise<string> {
  return new Promise((done, fail) => {
    const child = spawn("fileward", ["hook", host], { env: process.env, windowsHide: true });
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      fail(new Error("it did not answer"));
    }, HANG_MS);
    let [output, errors] = ["", ""];
    child.on("error", (error: NodeJS.ErrnoException) => {
      clearTimeout(timer);
      if (error.code === "ENOENT") error.message = "the command was not found on PATH";
      fail(error);
    });
    child.on("close", (status, signal) => {
      clearTimeout(timer);
      if (status === 0) return done(output);
      const reason = errors.trim().split("\n")[0];
      fail(new Error(`it ended with ${signal ?? `status ${status}`}. ${reason}`.trim()));
    });
    child.stdout.setEncoding("utf8").on("data", (text) => {
      output += text;
    });
    child.stderr.setEncoding("utf8").on("data", (text) => {
      errors += text;
    });
    // A program that exits without reading breaks the pipe. Its status says more than that error.
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(request));
  });
}

function parseReply(output: string): HookReply {
  try {
    const reply = JSON.parse(output);
    if (typeof reply.session === "string" && Array.isArray(reply.notices)) return reply;
  } catch {
    // Text that is not JSON is reported like JSON of the wrong shape.
  }
  throw new Error("its answer was not understood");
}
