// Stands in for OpenCode's edit, write and apply_patch where fileward passes, as it does outside
// the project or once it has stopped working. Like those tools, it has none of fileward's rules.

// `init` joins this file with the plugin, so the two must import under different names.
import * as disk from "node:fs/promises";
import * as paths from "node:path";

export interface Args {
  filePath: string;
  content: string;
  oldString: string;
  newString: string;
  replaceAll?: boolean;
  patchText: string;
}

/** One file of a call. `apply` gives its new text, where undefined means no file. */
interface Step {
  path: string;
  to?: string;
  apply(text: string | undefined): string | undefined;
}

interface Planned {
  path: string;
  action: "add" | "update" | "delete" | "move";
  from?: string;
  diff: string;
  text: string | undefined;
}

export function stepsOf(tool: string, args: Args, directory: string): Step[] {
  if (tool !== "apply_patch") {
    const apply: Step["apply"] = (text) => (tool === "edit" ? edited(text, args) : args.content);
    return [{ path: paths.resolve(directory, args.filePath), apply }];
  }
  const body =
    /\*\*\* Begin Patch\s*?(\n.*?\n)\s*\*\*\* End Patch/s.exec(args.patchText)?.[1] ?? "";
  const section =
    /\n\*\*\* (Add|Delete|Update) File:(.+)(?:\r?\n\*\*\* Move to:(.+))?([\s\S]*?)(?=\n\*\*\*|\n$)/g;
  const steps = [...body.matchAll(section)].map(
    ([, kind, path, to, lines]): Step => ({
      path: paths.resolve(directory, path.trim()),
      to: to && paths.resolve(directory, to.trim()),
      apply(text) {
        if (kind === "Add")
          return marked(lines, "+")
            .map((line) => `${line}\n`)
            .join("");
        if (text === undefined) throw new Error(`File ${path.trim()} not found`);
        return kind === "Update" ? patched(text, lines) : undefined;
      },
    }),
  );
  if (steps.length === 0) throw new Error("apply_patch verification failed: no hunks found");
  return steps;
}

function edited(text: string | undefined, args: Args): string {
  if (args.oldString === args.newString) throw new Error("oldString and newString are identical.");
  if (args.oldString === "") {
    if (text !== undefined) throw new Error("oldString cannot be empty, because the file exists.");
    return args.newString;
  }
  if (text === undefined) throw new Error(`File ${args.filePath} not found`);
  const ending = text.includes("\r\n") ? "\r\n" : "\n";
  const [old, replacement] = [args.oldString, args.newString].map((s) =>
    s.replace(/\r?\n/g, ending),
  );
  let parts = text.split(old);
  if (parts.length === 1) {
    const [lines, wanted] = [text.split(ending), old.split(ending)];
    const at = findLines(lines, wanted, 0);
    parts = text.split(lines.slice(at, at + wanted.length).join(ending));
  }
  if (parts.length > 2 && !args.replaceAll) throw new Error("oldString matches in several places.");
  return parts.join(replacement);
}

function patched(text: string, hunks: string): string {
  const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n");
  let from = 0;
  for (const hunk of hunks.split("\n@@").slice(1)) {
    const heading = hunk.split("\n")[0].trim();
    if (heading) from = findLines(lines, [heading], from) + 1;
    const [old, replacement] = [marked(hunk, " -"), marked(hunk, " +")];
    const at = old.length === 0 ? lines.length : findLines(lines, old, from);
    lines.splice(at, old.length, ...replacement);
    if (old.length > 0) from = at + replacement.length;
  }
  return lines.map((line) => `${line}\n`).join("");
}

/** The lines after the first that start with one of `marks`, without it. */
function marked(hunk: string, marks: string): string[] {
  const lines = hunk.split("\n").slice(1);
  return lines.filter((line) => line && marks.includes(line[0])).map((line) => line.slice(1));
}

/** Looks for the lines as they are, and then without the whitespace around them. */
function findLines(lines: string[], wanted: string[], from: number): number {
  for (const form of [(line: string) => line, (line: string) => line.trim()]) {
    for (let at = from; at + wanted.length <= lines.length; at++) {
      if (wanted.every((line, i) => form(line) === form(lines[at + i]))) return at;
    }
  }
  throw new Error(`Could not find these lines in the file:\n${wanted.join("\n")}`);
}

export async function planUnguarded(steps: Step[]): Promise<Planned[]> {
  const plan = async ({ path, to, apply }: Step): Promise<Planned> => {
    const stored = await disk.readFile(path, "utf8").catch((error) => {
      if (error.code === "ENOENT") return undefined;
      throw error;
    });
    const old = stored?.replace(/^\uFEFF/, "");
    const made = apply(old);
    const text = stored === old ? made : made?.replace(/^\uFEFF?/, "\uFEFF");
    const diff = oneHunk(old ?? "", made ?? "");
    if (to) return { path: to, from: path, action: "move", diff, text };
    const action = old === undefined ? "add" : made === undefined ? "delete" : "update";
    return { path, action, diff, text };
  };
  return Promise.all(steps.map(plan));
}

export async function writeUnguarded(files: Planned[]): Promise<Planned[]> {
  for (const { path, from, text } of files) {
    if (text === undefined) {
      await disk.rm(path);
      continue;
    }
    await disk.mkdir(paths.dirname(path), { recursive: true });
    await disk.writeFile(path, text);
    if (from && from !== path) await disk.rm(from);
  }
  return files;
}

/** A diff from the first line that differs to the last, with as much context as OpenCode shows. */
function oneHunk(before: string, after: string): string {
  const [old, made] = [before, after].map((text): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? []);
  const shorter = Math.min(old.length, made.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === made[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === made.at(-1 - tail)) tail++;
  const start = Math.max(0, head - 4);
  const range = (lines: string[]) => {
    const count = lines.length - Math.max(0, tail - 4) - start;
    return `${count > 0 ? start + 1 : start},${count}`;
  };
  const show = (sign: string, lines: string[]) =>
    lines.map((line) => `${sign}${line.replace(/\r?\n$/, "")}\n`).join("");
  return [
    `@@ -${range(old)} +${range(made)} @@\n`,
    show(" ", old.slice(start, head)),
    show("-", old.slice(head, old.length - tail)),
    show("+", made.slice(head, made.length - tail)),
    show(" ", old.slice(old.length - tail).slice(0, 4)),
  ].join("");
}
