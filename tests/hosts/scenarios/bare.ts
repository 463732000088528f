// What goes wrong without `init`. It shows that the other scenarios test fileward, not the host.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { change, lines, type Pair } from "./stage.ts";

export function unguarded(host: Host, pair: Pair) {
  const outcome = host.refusesStaleWrites
    ? "is refused by the host"
    : "erases it, and is reported done";

  test(`a write over an unseen change ${outcome}`, async () => {
    const { project, ann, bob } = pair;
    project.commit({ "stale.txt": lines("one", "two", "three") });
    await ann.read("stale.txt");
    await change(bob, "stale.txt", "one", "one by Bob");

    const result = await ann.write("stale.txt", lines("one", "two", "three by Ann"));
    assert.equal(host.done.test(result), !host.refusesStaleWrites, result);
    assert.equal(project.read("stale.txt").includes("Bob"), host.refusesStaleWrites === true);
  });

  test("`git checkout .` destroys another's work, and nothing is recorded", async () => {
    const { project, ann, bob } = pair;
    project.commit({ "wiped.txt": lines("committed") });
    await change(bob, "wiped.txt", "committed", "by Bob");

    const result = await ann.shell("git checkout .");
    assert.equal(project.read("wiped.txt"), lines("committed"), result);
    assert.deepEqual(project.history("wiped.txt"), []);
  });
}
