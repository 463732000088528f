// Puts fileward under pi's tools.

import { access, constants, mkdir, readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import {
  createEditToolDefinition,
  createWriteToolDefinition,
  type EditToolDetails,
  type ExtensionAPI,
  type ExtensionContext,
  generateDiffString,
  generateUnifiedPatch,
} from "@earendil-works/pi-coding-agent";
import { type FileChange, Fileward, type HookRequest } from "./client.ts";

type Call = Pick<HookRequest, "tool" | "input"> & { call: string };

/** What the replaced tools ask of fileward. */
interface Guard {
  /** Has the change made, or returns nothing if pi is to make it. Throws a refusal. */
  change(ctx: ExtensionContext, request: Call): Promise<FileChange[] | undefined>;
  /** Records a change that pi has made. */
  close(ctx: ExtensionContext, call: string, failed: boolean, output?: string): Promise<void>;
}

export default function fileward(pi: ExtensionAPI): void {
  const ward = new Fileward("pi");
  const send = (ctx: ExtensionContext, rest: Omit<HookRequest, "session" | "cwd">) =>
    ward.send({ ...rest, session: ctx.sessionManager.getSessionId(), cwd: ctx.cwd }, (text) =>
      ctx.hasUI ? ctx.ui.notify(text, "warning") : console.error(text),
    );
  const sourceOf = (name: string) => pi.getAllTools().find((it) => it.name === name)?.sourceInfo;
  /** This file's path, as pi gives it for the tools that are registered here. */
  let ownPath: string | undefined;
  /** The calls that have had a `before`, and still need their `after`. */
  const open = new Map<string, Call>();
  const begin = async (ctx: ExtensionContext, request: Call) => {
    const reply = await send(ctx, { event: "before", ...request });
    if (!reply.refusal) open.set(request.call, request);
    return reply;
  };
  const guard: Guard = {
    async change(ctx, request) {
      const made = await send(ctx, { event: "change", ...request });
      const { refusal } = made.pass ? await begin(ctx, request) : made;
      if (refusal) throw new Error(refusal);
      return made.pass ? undefined : (made.files ?? []);
    },
    async close(ctx, call, failed, output) {
      const request = open.get(call);
      if (open.delete(call)) await send(ctx, { event: "after", ...request, failed, output });
    },
  };

  // This tells the user at once if fileward is missing.
  pi.on("session_start", async (_, ctx) => void (await send(ctx, { event: "before" })));

  // pi does not start if two extensions register one tool as they load. By now the others have
  // registered theirs, and such a tool is left in place and guarded from outside.
  pi.on("before_agent_start", (_, ctx) => {
    const names = ["edit", "write"].filter((name) => sourceOf(name)?.source === "builtin");
    if (names.length === 0) return;
    const active = pi.getActiveTools();
    if (names.includes("edit")) pi.registerTool(editTool(ctx.cwd, guard));
    if (names.includes("write")) pi.registerTool(writeTool(ctx.cwd, guard));
    ownPath = sourceOf(names[0])?.path;
    // Registering can turn on tools that the user or another extension has turned off.
    pi.setActiveTools(active);
  });

  pi.on("tool_call", async ({ toolName: tool, toolCallId: call, input }, ctx) => {
    if (!["bash", "edit", "write"].includes(tool) || sourceOf(tool)?.path === ownPath) return;
    const { refusal } = await begin(ctx, { call, tool, input: withAbsolutePath(input, ctx.cwd) });
    if (!refusal) return;
    return { block: true, reason: ward.withNotices(ctx.sessionManager.getSessionId(), refusal) };
  });

  pi.on("tool_result", async (result, ctx) => {
    const { toolName: tool, toolCallId: call, content, isError: failed } = result;
    const [first] = content;
    const isText = !failed && first?.type === "text" && content.every((it) => it.type === "text");
    const output = isText ? first.text : undefined;
    if (tool === "read") {
      const input = withAbsolutePath(result.input, ctx.cwd);
      await send(ctx, { event: "after", call, tool, input, output, failed });
    }
    await guard.close(ctx, call, failed, tool === "bash" ? output : undefined);
    // The model does not see a call that another tool made, so the outer call gets the notices.
    if (result.parentToolCallId) return;
    const notices = ward.withNotices(ctx.sessionManager.getSessionId(), "");
    if (!notices) return;
    return {
      content: [...content, { type: "text", text: `\n${notices}` }],
      structuredContent: result.structuredContent,
    };
  });

  // A call that another extension blocks, or that is aborted before it starts, has no result event.
  pi.on("tool_execution_end", ({ toolCallId }, ctx) => guard.close(ctx, toolCallId, true));
  pi.on("agent_end", async (_, ctx) => void (await send(ctx, { event: "idle" })));
  pi.on("session_shutdown", async ({ reason }, ctx) => {
    if (reason !== "reload") await send(ctx, { event: "end" });
  });
}

/** Ends pi's own edit early, because fileward has made the change. */
class Committed extends Error {
  readonly details: EditToolDetails | undefined;

  constructor(summary: string, details: EditToolDetails | undefined) {
    super(summary);
    this.details = details;
  }
}

// Both tools run pi's own, with fileward in place of its file operations. So pi still finds the
// file and holds its place in `withFileMutationQueue`, and simply goes on if fileward passes.

function editTool(cwd: string, guard: Guard): ReturnType<typeof createEditToolDefinition> {
  return {
    ...createEditToolDefinition(cwd),
    async execute(call, input, signal, onUpdate, ctx) {
      const commitOrRead = async (path: string) => {
        const files = await guard.change(ctx, { call, tool: "edit", input: { ...input, path } });
        if (!files) return readFile(path);
        // pi may have found the file under another spelling, and then names that.
        const shown = path === absolute(input.path, ctx.cwd) ? input.path : relative(ctx.cwd, path);
        const diff = files[0]?.diff ?? "";
        // The change stands even if the file cannot be read back to show it.
        const text = await readFile(path, "utf8").catch(() => undefined);
        const summary = `Successfully replaced ${input.edits.length} block(s) in ${shown}.`;
        throw new Committed(
          summary,
          text === undefined ? undefined : editDetails(shown, text, diff),
        );
      };
      const operations = {
        access: (path: string) => access(path, constants.R_OK | constants.W_OK),
        readFile: commitOrRead,
        async writeFile(path: string, content: string) {
          await writeFile(path, content);
          await guard.close(ctx, call, false);
        },
      };
      try {
        const own = createEditToolDefinition(cwd, { operations });
        return await own.execute(call, input, signal, onUpdate, ctx);
      } catch (error) {
        if (!(error instanceof Committed)) throw error;
        return { content: [{ type: "text", text: error.message }], details: error.details };
      }
    },
  };
}

function writeTool(cwd: string, guard: Guard): ReturnType<typeof createWriteToolDefinition> {
  return {
    ...createWriteToolDefinition(cwd),
    execute(call, input, signal, onUpdate, ctx) {
      const commitOrWrite = async (path: string, content: string) => {
        if (signal?.aborted) throw new Error("Operation aborted");
        if (await guard.change(ctx, { call, tool: "write", input: { path, content } })) return;
        await mkdir(dirname(path), { recursive: true });
        await writeFile(path, content);
        await guard.close(ctx, call, false);
      };
      const operations = { mkdir: async () => {}, writeFile: commitOrWrite };
      // With the signal, pi would report a write as aborted after it has been made.
      const own = createWriteToolDefinition(cwd, { operations });
      return own.execute(call, input, undefined, onUpdate, ctx);
    },
  };
}

/**
 * What pi draws for an edit. The old text comes from undoing fileward's diff, as an earlier read
 * could be from before somebody else's change.
 */
function editDetails(path: string, text: string, diff: string): EditToolDetails {
  const plain = (raw: string) => raw.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
  const after = plain(text);
  const lines = after.split(/(?<=\n)/);
  const hunks = diff.split(/(?<=^|\n)(?=@@ )/).filter((hunk) => hunk.startsWith("@@ "));
  for (const hunk of hunks.reverse()) {
    const [, start, count = "1"] = /\+(\d+)(?:,(\d+))? @@/.exec(hunk) ?? [];
    const old = [...hunk.matchAll(/(?<=\n)[ -]([^\n]*)\n(\\)?/g)].map(([, line, unended]) =>
      unended ? line : `${line}\n`,
    );
    lines.splice(Number(start) - (count === "0" ? 0 : 1), Number(count), old.join(""));
  }
  const before = plain(lines.join(""));
  return { ...generateDiffString(before, after), patch: generateUnifiedPatch(path, before, after) };
}

function withAbsolutePath(input: object, cwd: string): object {
  if (!("path" in input) || typeof input.path !== "string") return input;
  return { ...input, path: absolute(input.path, cwd) };
}

/** pi also takes `~` and file URLs as paths. */
function absolute(path: string, cwd: string): string {
  if (!path.startsWith("file://")) return resolve(cwd, path.replace(/^~(?=\/|$)/, homedir));
  try {
    return fileURLToPath(path);
  } catch {
    // The tool reports a malformed URL itself.
    return path;
  }
}
