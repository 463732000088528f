// Edits and writes in the patch format of OpenAI's models.

const patch = (...lines: string[]) => ["*** Begin Patch", ...lines, "*** End Patch", ""].join("\n");

const added = (text: string) => text.trimEnd().replace(/^/gm, "+");

export const updateFile = (path: string, line: string, replacement: string) =>
  patch(`*** Update File: ${path}`, "@@", `-${line}`, added(replacement));

export const addFile = (path: string, content: string) =>
  patch(`*** Add File: ${path}`, added(content));
