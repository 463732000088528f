// Git commands leave other live sessions' uncommitted work alone.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { assertHas, change, lastAuthor, lines, type Pair, Stage } from "./stage.ts";

export function gitCommands(pair: Pair) {
  /** Returns Bob's name. */
  async function bobChanges(name: string) {
    pair.project.commit({ [name]: lines("committed") });
    await change(pair.bob, name, "committed", "by Bob");
    return lastAuthor(pair.project, name);
  }

  test("a git command that would destroy another's work is refused", async () => {
    const { project, ann } = pair;
    const bobsName = await bobChanges("kept.txt");
    await pair.bob.write("untracked.txt", lines("by Bob"));

    for (const command of [
      "git checkout .",
      "git restore kept.txt",
      "git reset --hard",
      "git stash",
      "git clean -fd",
    ]) {
      const result = await ann.shell(command);
      assertHas(result, bobsName);
      assert.match(result, /fileward (undo|diff|commit)/);
      assert.equal(project.read("kept.txt"), lines("by Bob"), command);
      assert.equal(project.read("untracked.txt"), lines("by Bob"), command);
    }
  });

  test("a git command that would commit another's work is refused", async () => {
    const { project, ann } = pair;
    const bobsName = await bobChanges("uncommitted.txt");
    const head = project.git("rev-parse", "HEAD");

    for (const command of ["git commit -am 'All'", "git add -A && git commit -m 'All'"]) {
      const result = await ann.shell(command);
      assertHas(result, bobsName);
      assertHas(result, "fileward commit");
      assert.equal(project.git("rev-parse", "HEAD"), head);
    }
  });

  test("a git command that touches only the agent's own work runs", async () => {
    const { project, ann } = pair;
    project.commit({ "own.txt": lines("committed") });
    await bobChanges("others.txt");
    await change(ann, "own.txt", "committed", "by Ann");

    const result = await ann.shell("git checkout -- own.txt");
    assert.equal(project.read("own.txt"), lines("committed"), result);
  });

  test("a git command that slips past in a script can be undone", async () => {
    const { project, ann } = pair;
    project.commit({ "tidy.sh": lines("git checkout .") });
    const bobsName = await bobChanges("wiped.txt");

    const result = await ann.shell("sh tidy.sh");
    assert.equal(project.read("wiped.txt"), lines("committed"), result);
    assertHas(result, bobsName);

    const id = result.match(/undo change (\d+)/)?.[1];
    assert.ok(id, result);
    await ann.shell(`fileward undo ${id}`);
    assert.equal(project.read("wiped.txt"), lines("by Bob"));
  });
}

export function endedSessions(host: Host) {
  test("git may discard the work of a session that has ended", async (t) => {
    const stage = Stage.of(t, "guarded", { "left.txt": lines("committed") });
    const [ann, bob] = await Promise.all([stage.start(host), stage.start(host)]);
    await change(bob.agent, "left.txt", "committed", "by Bob");
    assertHas(await ann.agent.shell("git checkout ."), lastAuthor(stage.project, "left.txt"));
    assert.equal(stage.project.read("left.txt"), lines("by Bob"));

    await bob.finish();
    const result = await ann.agent.shell("git checkout .");
    assert.equal(stage.project.read("left.txt"), lines("committed"), result);
  });
}
