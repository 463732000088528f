// Paths outside the project behave as they do without fileward.

import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { change, lines, type Pair } from "./stage.ts";

/** This runs with and without `init`, and expects the same of both. */
export function outsidePaths(host: Host, pair: Pair) {
  test("a file outside the project gets only the host's own checks", async () => {
    const { project, ann } = pair;
    const path = join(project.outside, "notes.txt");
    assert.match(await ann.write(path, lines("one", "two")), host.done);
    await change(ann, path, "one", "one by Ann");
    assert.equal(project.read(path), lines("one by Ann", "two"));

    writeFileSync(path, lines("unseen"));
    await ann.write(path, lines("by Ann"));
    assert.equal(project.read(path), lines(host.refusesStaleWrites ? "unseen" : "by Ann"));
    assert.deepEqual(readdirSync(project.outside), ["notes.txt"]);
    assert.doesNotMatch(project.fileward("history"), /notes\.txt/);
  });
}
