// No edit or write erases a change that the agent has not seen.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { assertHas, change, lastAuthor, lines, type Pair } from "./stage.ts";

export function unseenChanges(host: Host, pair: Pair) {
  test("an edit keeps an unseen change to another line", async () => {
    const { project, ann, bob } = pair;
    project.commit({ "merge.txt": lines("one", "two", "three") });
    await ann.read("merge.txt");
    await change(bob, "merge.txt", "one", "one by Bob");

    assert.match(await ann.edit("merge.txt", "three", "three by Ann"), host.done);
    assert.equal(project.read("merge.txt"), lines("one by Bob", "two", "three by Ann"));
  });

  test("an edit of a line that changed unseen is refused", async () => {
    const { project, ann, bob } = pair;
    project.commit({ "clash.txt": lines("port = 80", "debug = false") });
    await ann.read("clash.txt");
    await change(bob, "clash.txt", "port = 80", "port = 443");

    assert.doesNotMatch(await ann.edit("clash.txt", "port = 80", "port = 8080"), host.done);
    assert.equal(project.read("clash.txt"), lines("port = 443", "debug = false"));

    await change(ann, "clash.txt", "port = 443", "port = 8443");
    assert.equal(project.read("clash.txt"), lines("port = 8443", "debug = false"));
  });

  test("an edit does not match an unseen change loosely", async () => {
    const { project, ann, bob } = pair;
    const line = (tries: number) => `const connection = connect(address, { tries: ${tries} });`;
    project.commit({ "near.txt": lines("first", line(3), "last") });
    await ann.read("near.txt");
    await change(bob, "near.txt", line(3), line(5));

    const result = await ann.edit("near.txt", line(3), line(3).replace("const", "let"));
    assertHas(project.read("near.txt"), "tries: 5");
    assert.equal(host.done.test(result), project.read("near.txt").includes("let "), result);
  });

  test("a write over an unseen change is merged, or refused with the reason", async () => {
    const { project, ann, bob } = pair;
    project.commit({ "stale.txt": lines("one", "two", "three") });
    await ann.read("stale.txt");
    await change(bob, "stale.txt", "one", "one by Bob");
    const bobsName = lastAuthor(project, "stale.txt");

    const result = await ann.write("stale.txt", lines("one", "two", "three by Ann"));
    const merged = host.done.test(result);
    assert.equal(
      project.read("stale.txt"),
      lines("one by Bob", "two", merged ? "three by Ann" : "three"),
    );
    // Only a replaced tool can merge here, so this notices a plugin that falls back to checking.
    if (host.replaced && !host.onlyPatches) assert.ok(merged, result);
    if (host.refusesStaleWrites) assert.match(result, /modified since read/);
    else if (!host.onlyPatches) assertHas(result, bobsName);
    else if (!merged) assert.match(result, /exists/);
  });

  test("a write over a file that another has just made is refused", async () => {
    const { project, ann, bob } = pair;
    assert.match(await bob.write("both.txt", lines("by Bob")), host.done);

    const result = await ann.write("both.txt", lines("by Ann"));
    assert.doesNotMatch(result, host.done);
    assert.match(result, /read|exists/);
    assert.equal(project.read("both.txt"), lines("by Bob"));
  });

  if (host.onlyPatches) return;

  test("a write after a fresh read replaces the file", async () => {
    const { project, ann, bob } = pair;
    assert.match(await bob.write("fresh.txt", lines("by Bob")), host.done);
    await ann.read("fresh.txt");

    assert.match(await ann.write("fresh.txt", lines("by Ann")), host.done);
    assert.equal(project.read("fresh.txt"), lines("by Ann"));
  });

  test("a write does not erase a change past the end of what a read showed", async () => {
    const { project, ann, bob } = pair;
    const filler = Array.from({ length: 1500 }, (_, i) => `${i} ${"and so on ".repeat(12)}`);
    project.commit({ "long.txt": lines(...filler) });
    await bob.shell("echo 'the end, by Bob' >> long.txt");
    assert.doesNotMatch(await ann.read("long.txt"), /the end, by Bob/);

    await ann.write("long.txt", lines("by Ann"));
    assertHas(project.read("long.txt"), "the end, by Bob");
  });
}
