// Shell commands are recorded as `fileward run` records them.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { change, lastAuthor, lines, type Pair } from "./stage.ts";

export function shellCommands(pair: Pair) {
  test("a shell command is one change of its agent, which can be undone", async () => {
    const { project, ann } = pair;
    project.commit({ "sed.txt": lines("one", "two"), "gone.txt": lines("gone") });
    await change(ann, "sed.txt", "one", "one by Ann");
    const annsName = lastAuthor(project, "sed.txt");

    await ann.shell("sed -i s/two/2/ sed.txt && rm gone.txt && echo made > made.txt");
    const [recorded] = project.history("made.txt");
    assert.equal(recorded?.by, annsName);
    assert.deepEqual(project.history("sed.txt")[0], recorded);
    assert.deepEqual(project.history("gone.txt")[0], recorded);

    await ann.shell("fileward undo");
    assert.equal(project.read("sed.txt"), lines("one by Ann", "two"));
    assert.equal(project.read("gone.txt"), lines("gone"));
    assert.ok(!existsSync(project.path("made.txt")));
  });

  test("a shell command that fails is recorded too", async () => {
    const { project, ann } = pair;
    await ann.write("before-failing.txt", lines("new"));

    await ann.shell("echo half > failed.txt; exit 3");
    assert.equal(lastAuthor(project, "failed.txt"), lastAuthor(project, "before-failing.txt"));
  });
}
