// Every change is in the history under its agent's name, which commands in its shell find.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { assertHas, change, lastAuthor, lines, type Pair } from "./stage.ts";

export function names(host: Host, pair: Pair) {
  /** Ann and Bob each change one line of a new file. */
  async function bothChange(name: string) {
    pair.project.commit({ [name]: lines("one", "two", "three") });
    await change(pair.ann, name, "one", "one by Ann");
    await change(pair.bob, name, "three", "three by Bob");
  }

  test("each agent's edits and writes have its own short name", async () => {
    const { project, ann } = pair;
    await bothChange("names.txt");
    await ann.write("new/by-ann.txt", lines("new"));

    const [annsName, untouched, bobsName] = project.authors("names.txt");
    for (const name of [annsName, bobsName]) {
      assert.match(String(name), new RegExp(`^${host.name}-[0-9a-f]{6}$`));
    }
    assert.notEqual(annsName, bobsName);
    assert.equal(untouched, null);
    assert.equal(project.history("names.txt").length, 2);
    assert.equal(lastAuthor(project, "new/by-ann.txt"), annsName);
  });

  test("`fileward diff` in the shell shows only the agent's work", async () => {
    await bothChange("diff.txt");

    const diff = await pair.ann.shell("fileward diff");
    assertHas(diff, "+one by Ann");
    assert.doesNotMatch(diff, /\+three by Bob/);
  });

  test("`fileward commit` in the shell commits only the agent's work", async () => {
    const { project, ann } = pair;
    await bothChange("commit.txt");

    const result = await ann.shell("fileward commit -m 'By Ann'");
    assert.equal(
      project.git("show", "HEAD:commit.txt"),
      lines("one by Ann", "two", "three"),
      result,
    );
    assert.equal(project.read("commit.txt"), lines("one by Ann", "two", "three by Bob"));
  });

  test("`fileward undo` in the shell takes back only the agent's change", async () => {
    const { project, ann } = pair;
    await bothChange("undo.txt");
    const [annsName] = project.authors("undo.txt");

    const result = await ann.shell("fileward undo");
    assert.equal(project.read("undo.txt"), lines("one", "two", "three by Bob"), result);
    assert.equal(lastAuthor(project, "undo.txt"), annsName);
    assert.equal(project.history("undo.txt").length, 3);
  });

  if (!host.subagents) return;
  const { named } = host.subagents;

  test(`a sub-agent works under ${named ? "a name of its own" : "its parent's name"}`, async () => {
    const { project, ann } = pair;
    project.commit({ "sub.txt": lines("one", "two", "three") });
    await change(ann, "sub.txt", "one", "one by Ann");

    let diff = "";
    await ann.delegate(async (subagent) => {
      await change(subagent, "sub.txt", "three", "three by her sub-agent");
      await subagent.shell("echo made > sub-shell.txt");
      diff = await subagent.shell("fileward diff");
    });

    const [annsName, , subagentsName] = project.authors("sub.txt");
    assert.match(String(subagentsName), new RegExp(`^${host.name}-[0-9a-f-]{6,11}$`));
    assert.equal(subagentsName !== annsName, named);
    assert.equal(lastAuthor(project, "sub-shell.txt"), subagentsName);
    assertHas(diff, "+three by her sub-agent");
    assert.equal(diff.includes("+one by Ann"), !named, diff);
    assertHas(await ann.shell("fileward diff"), "+one by Ann");
  });
}
