// A host may wait long between fileward's check and its own write, as it does for a user's approval.

import assert from "node:assert/strict";
import { realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { test } from "node:test";
import type { Agent } from "../agent.ts";
import type { Host } from "../hosts/host.ts";
import type { Project } from "../project.ts";
import { change, lastAuthor, lines, newPipe, Stage } from "./stage.ts";

/**
 * Makes a call, holds back fileward's first answer to it, and runs `meanwhile`. Returns the call's result.
 */
async function pausing(
  project: Project,
  call: () => Promise<string>,
  meanwhile: () => Promise<unknown>,
) {
  const pipe = newPipe(project);
  const real = realpathSync(project.installed);
  rmSync(project.installed);
  writeFileSync(project.installed, `#!/bin/sh\n'${real}' "$@" && cat '${pipe}'\n`, { mode: 0o755 });
  const result = call();
  const writer = await open(pipe, "w");
  rmSync(project.installed);
  symlinkSync(real, project.installed);
  try {
    await meanwhile();
  } finally {
    await writer.close();
  }
  return result;
}

/** Changes the last line, with a whole write where the model has one. */
function changeLast(agent: Agent, name: string): Promise<string> {
  if (agent.host.onlyPatches) return agent.edit(name, "three", "three by Ann");
  return agent.write(name, lines("one", "two", "three by Ann"));
}

export function pausedCalls(host: Host) {
  test("a change made while another's call waits is kept", async (t) => {
    const text = lines("one", "two", "three");
    const stage = Stage.of(t, "guarded", { "apart.txt": text, "same.txt": text });
    const { project } = stage;
    const [{ agent: ann }, { agent: bob }] = await Promise.all([
      stage.start(host),
      stage.start(host),
    ]);

    await t.test("on another line", async () => {
      await ann.read("apart.txt");
      let bobsName = "";
      const result = await pausing(
        project,
        () => changeLast(ann, "apart.txt"),
        async () => {
          await change(bob, "apart.txt", "one", "one by Bob");
          bobsName = lastAuthor(project, "apart.txt");
        },
      );

      const last = host.done.test(result) ? "three by Ann" : "three";
      assert.equal(project.read("apart.txt"), lines("one by Bob", "two", last), result);
      const [first, , third] = project.authors("apart.txt");
      assert.equal(first, bobsName);
      assert.notEqual(third, bobsName);
    });

    await t.test("on the same line", async () => {
      await ann.read("same.txt");
      let line = "";
      const result = await pausing(
        project,
        () => changeLast(ann, "same.txt"),
        async () => {
          await bob.read("same.txt");
          line = project.read("same.txt").split("\n")[2];
          await change(bob, "same.txt", line, "3 by Bob");
        },
      );
      assert.equal(project.read("same.txt"), lines("one", "two", "3 by Bob"), result);
      // A replaced tool may have made Ann's change before the pause. Otherwise she must be told.
      if (line === "three" && host.done.test(result)) assert.match(result, /taken back/i);
    });
  });
}
