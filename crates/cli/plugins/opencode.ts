// Puts fileward under OpenCode's tools. It imports only types from OpenCode's package, so it loads
// with nothing installed.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { isMainThread } from "node:worker_threads";
import type { Config, Hooks, Plugin, ToolContext, ToolResult } from "@opencode-ai/plugin";
import { type FileChange, Fileward, type HookReply, type HookRequest } from "./client.ts";
import { type Args, planUnguarded, stepsOf, writeUnguarded } from "./unguarded.ts";

/** The tools that change files, each with the arguments that must be text. */
const CHANGES = {
  edit: ["filePath", "oldString", "newString"],
  write: ["filePath", "content"],
  apply_patch: ["patchText"],
} as const;

type Change = keyof typeof CHANGES;
type Call = Pick<HookRequest, "call" | "tool" | "input">;
type Send = (session: string, rest: Omit<HookRequest, "session" | "cwd">) => Promise<HookReply>;

export const FilewardPlugin: Plugin = async ({ client, directory }) => {
  const ward = new Fileward("opencode");
  const warn = (message: string) => {
    client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
    // Under the terminal interface this is a worker, and printing would garble the screen.
    if (isMainThread) console.error(message);
  };
  /** For each session, the top-level one if it is a sub-agent's. */
  const parents = new Map<string, Promise<string | undefined>>();
  const parentOf = (id: string): Promise<string | undefined> => {
    const lookUp = async () => {
      const above = (await client.session.get({ path: { id } })).data?.parentID;
      return above && ((await parentOf(above)) ?? above);
    };
    const parent = parents.get(id) ?? lookUp().catch(() => undefined);
    parents.set(id, parent);
    return parent;
  };
  /** The short name of each session that has used fileward and has not ended. */
  const names = new Map<string, string>();
  const send: Send = async (session, rest) => {
    const parent = await parentOf(session);
    // A parent that has only delegated must count as live too, as it inherits the sub-agent's work.
    if (parent && !names.has(parent) && rest.event !== "end") await send(parent, { event: "idle" });
    const reply = await ward.send({ ...rest, session, parent, cwd: directory }, warn);
    if (reply.session && rest.event !== "end") names.set(session, reply.session);
    return reply;
  };
  const end = async (session: string) => {
    if (names.delete(session)) await send(session, { event: "end" });
  };

  /** The calls that still need their `after`, by session and id. */
  const open = new Map<string, Call>();
  const close = async (session: string, call: string, rest: Partial<HookRequest>) => {
    const request = open.get(`${session} ${call}`);
    if (open.delete(`${session} ${call}`))
      await send(session, { event: "after", ...request, ...rest });
  };

  /** Each session's last change. The next one waits for it, as it may build on it. */
  const last = new Map<string, Promise<unknown>>();
  const replacement = (tool: Change) => ({
    description: "",
    args: {},
    execute(args: object, ctx: ToolContext) {
      const run = () => change(tool, args as Args, ctx, ward, send);
      const result = (last.get(ctx.sessionID) ?? Promise.resolve()).then(run, run);
      last.set(ctx.sessionID, result);
      return result;
    },
  });
  const builtIn = new Map<string, object>();

  const hooks: Hooks = {
    // OpenCode collects the plugins' tools once, after this hook.
    async config(config) {
      if (needsOwnTools(config, directory)) return;
      // Nobody would see a warning this early. The first tool call gives it.
      const probe = { event: "before", session: "start", cwd: directory } as const;
      const { warning } = await new Fileward("opencode").send(probe, () => {});
      if (warning) return;
      const tools = Object.keys(CHANGES) as Change[];
      hooks.tool = Object.fromEntries(tools.map((tool) => [tool, replacement(tool)]));
    },

    // Each built-in passes here before its replacement, which takes its description and schema.
    async "tool.definition"({ toolID }, definition) {
      if (!hooks.tool?.[toolID]) return;
      if (definition.description) builtIn.set(toolID, { ...definition });
      else Object.assign(definition, builtIn.get(toolID));
    },

    async "tool.execute.before"({ tool, sessionID: session, callID: call }, { args: input }) {
      if (hooks.tool?.[tool] || !["read", "bash", ...Object.keys(CHANGES)].includes(tool)) return;
      if (tool !== "read") {
        const { refusal } = await send(session, { event: "before", call, tool, input });
        if (refusal) throw new Error(ward.withNotices(session, refusal));
      }
      open.set(`${session} ${call}`, { call, tool, input });
    },

    async "tool.execute.after"({ tool, sessionID: session, callID: call }, result) {
      if (!open.has(`${session} ${call}`)) return;
      const isText = tool === "bash" || result.metadata?.display?.type === "file";
      await close(session, call, isText ? { output: result.output } : {});
      result.output = ward.withNotices(session, result.output);
    },

    async "shell.env"({ sessionID: session }, { env }) {
      if (!session) return;
      const name = names.get(session) ?? (await send(session, { event: "before" })).session;
      if (name) env.FILEWARD_SESSION = name;
    },

    async event({ event }) {
      if (event.type === "message.part.updated") {
        // A tool that fails gets no after-hook. Its notices go with the next result.
        const { part } = event.properties;
        if (part.type !== "tool" || part.state.status !== "error") return;
        await close(part.sessionID, part.callID, { failed: true });
      } else if (event.type === "session.idle" && names.has(event.properties.sessionID)) {
        // A sub-agent has only one turn, unless it is resumed.
        const session = event.properties.sessionID;
        if (await parentOf(session)) await end(session);
        else await send(session, { event: "idle" });
      } else if (event.type === "session.deleted") {
        await end(event.properties.info.id);
      }
    },

    async dispose() {
      await Promise.all([...names.keys()].map(end));
    },
  };
  return hooks;
};

/**
 * Whether replacing OpenCode's tools would take something from the user. A replacement cannot
 * call the built-in, and only the built-in runs formatters, asks language servers and sends
 * `file.edited` to other plugins. It would also hide another replacement.
 */
function needsOwnTools(config: Config, directory: string): boolean {
  if (config.formatter || config.lsp || (config.plugin?.length ?? 0) > 1) return true;
  const folders = [
    join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode"),
    join(homedir(), ".opencode"),
    process.env.OPENCODE_CONFIG_DIR ?? [],
  ].flat();
  for (let at = directory; at !== dirname(at); at = dirname(at))
    folders.push(join(at, ".opencode"));
  const files = Object.keys(CHANGES)
    .flatMap((name) => [`${name}.ts`, `${name}.js`])
    .flatMap((file) => [join("tool", file), join("tools", file)]);
  return folders.some((folder) => files.some((file) => existsSync(join(folder, file))));
}

/** Runs one edit, write or patch, with the questions that the built-in would ask, in its order. */
async function change(tool: Change, args: Args, ctx: ToolContext, ward: Fileward, send: Send) {
  const session = ctx.sessionID;
  const missing = CHANGES[tool].find((name) => typeof args[name] !== "string");
  if (missing) throw new Error(`The ${tool} tool needs the argument ${missing}, as a string.`);
  const steps = stepsOf(tool, args, ctx.directory);
  const input = tool === "apply_patch" ? args : { ...args, filePath: steps[0].path };
  const call = { call: (ctx as { callID?: string }).callID, tool, input };
  const attempt = async (event: HookRequest["event"]) => {
    ctx.abort.throwIfAborted();
    const reply = await send(session, { event, ...call });
    if (reply.refusal) throw new Error(ward.withNotices(session, reply.refusal));
    // OpenCode shows a file under the name that the call has, even if that is a link.
    if (tool !== "apply_patch" && reply.files?.[0]) reply.files[0].path = steps[0].path;
    return reply;
  };

  const named = steps.flatMap((step) => [step.path, step.to ?? step.path]);
  await askOutside(named, ctx);
  const preview = await attempt("preview");
  let files = preview.pass ? await planUnguarded(steps) : (preview.files ?? []);
  // Fileward reads a patch for itself, so whatever else it would touch is asked about too.
  const touched = files.flatMap((file) => [file.from ?? file.path, file.path]);
  const found = tool === "apply_patch" ? [...(preview.paths ?? []), ...touched] : [];
  const others = found.map((path) => resolve(path)).filter((path) => !named.includes(path));
  await askOutside(others, ctx);
  const asked = new Set([...steps.map((step) => step.path), ...others]);
  const patterns = [...asked].map((path) => shortPath(path, ctx));
  const shown = describe(files, ctx);
  const metadata =
    tool === "apply_patch"
      ? { filepath: patterns.join(", "), ...shown }
      : { filepath: steps[0].path, diff: shown.files[0]?.patch ?? "" };
  await ctx.ask({ permission: "edit", patterns, always: ["*"], metadata });

  const reply = preview.pass ? preview : await attempt("change");
  if (reply.pass) {
    // Files inside the project are still checked and recorded.
    await attempt("before");
    let failed = true;
    try {
      files = await writeUnguarded(await planUnguarded(steps));
      failed = false;
    } finally {
      await send(session, { event: "after", ...call, failed });
    }
  } else {
    files = reply.files ?? [];
  }

  const result = resultOf(tool, steps[0].path, files, ctx);
  // OpenCode may already have reported the call as aborted, and would drop this result.
  if (ctx.abort.aborted)
    ward.tell(session, `The aborted ${tool} of ${patterns.join(", ")} was made.`);
  else result.output = ward.withNotices(session, result.output);
  return result;
}

async function askOutside(paths: string[], ctx: ToolContext): Promise<void> {
  // Outside git, OpenCode's worktree is the root of the file system.
  const roots = ctx.worktree === "/" ? [ctx.directory] : [ctx.directory, ctx.worktree];
  for (const filepath of new Set(paths)) {
    const ways = roots.map((root) => relative(root, filepath));
    if (ways.some((way) => way.split(sep)[0] !== ".." && !isAbsolute(way))) continue;
    const parentDir = dirname(filepath);
    const patterns = [join(parentDir, "*").replaceAll("\\", "/")];
    const metadata = { filepath, parentDir };
    await ctx.ask({ permission: "external_directory", patterns, always: patterns, metadata });
  }
}

function shortPath(path: string, ctx: ToolContext): string {
  return relative(ctx.worktree, path).replaceAll(sep, "/");
}

/** The changes in the shape that OpenCode's interfaces draw. */
function describe(changes: FileChange[], ctx: ToolContext) {
  const files = changes.map(({ path, action, from, diff }) => {
    const filePath = from ?? path;
    const hunks = /(?<=^|\n)@@ .*/s.exec(diff)?.[0] ?? "";
    const count = (sign: string) => hunks.split(`\n${sign}`).length - 1;
    return {
      filePath,
      relativePath: shortPath(path, ctx),
      type: action,
      patch: `Index: ${filePath}\n${"=".repeat(67)}\n--- ${filePath}\n+++ ${filePath}\n${hunks}`,
      additions: count("+"),
      deletions: count("-"),
      ...(from ? { movePath: path } : {}),
    };
  });
  return { diff: files.map((file) => `${file.patch}\n`).join(""), files };
}

function resultOf(
  tool: Change,
  path: string,
  changes: FileChange[],
  ctx: ToolContext,
): Exclude<ToolResult, string> {
  const { diff, files } = describe(changes, ctx);
  const title = shortPath(path, ctx);
  if (tool === "write") {
    const metadata = { diagnostics: {}, filepath: path, exists: files[0]?.type !== "add" };
    return { title, output: "Wrote file successfully.", metadata };
  }
  if (tool === "edit") {
    const { patch = "", additions = 0, deletions = 0 } = files[0] ?? {};
    const filediff = { file: path, patch, additions, deletions };
    const metadata = { diagnostics: {}, diff: patch, filediff };
    return { title, output: "Edit applied successfully.", metadata };
  }
  const letters = { add: "A", delete: "D", update: "M", move: "M" };
  const list = files.map((file) => `${letters[file.type]} ${file.relativePath}`);
  const output = ["Success. Updated the following files:", ...list].join("\n");
  return { title: output, output, metadata: { diff, files, diagnostics: {} } };
}
