// Codex's default sandbox makes `.git`, which holds fileward's store, read-only for the shell.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { assertHas, change, lastAuthor, lines, Stage } from "./stage.ts";

export function readOnlyGit(host: Host) {
  test("with `.git` read-only, `diff` and `undo` work, and `commit` is stopped as git is", async (t) => {
    const stage = Stage.of(t, "guarded", { "a.txt": lines("one") });
    const { project } = stage;
    const { agent } = await stage.start(host, { writableGit: false });
    await change(agent, "a.txt", "one", "edited");
    const name = lastAuthor(project, "a.txt");
    assertHas(await agent.shell("fileward diff"), "+edited");

    assertHas(await agent.shell("fileward commit -m 'Edit'"), "Read-only file system");
    assert.equal(project.git("show", "HEAD:a.txt"), lines("one"));

    const result = await agent.shell("fileward undo");
    assert.equal(project.read("a.txt"), lines("one"), result);
    assert.deepEqual(
      project.history("a.txt").map(({ by }) => by),
      [name, name],
    );
  });
}
