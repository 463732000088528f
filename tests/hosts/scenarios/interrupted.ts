// A call that begins and never ends leaves nothing locked.

import assert from "node:assert/strict";
import { open } from "node:fs/promises";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { change, lastAuthor, lines, newPipe, Stage } from "./stage.ts";

export function interruptedCalls(host: Host) {
  test("calls that never end hold up nobody", async (t) => {
    const name = "protected/shared.txt";
    const stage = Stage.of(t, "guarded", { [name]: lines("one", "two"), "free.txt": lines("one") });
    const { project } = stage;
    const [ann, bob] = await Promise.all([
      stage.start(host, { permission: "ask" }),
      stage.start(host),
    ]);

    await t.test("an edit that the user turns down", async () => {
      await ann.agent.read(name);
      assert.doesNotMatch(await ann.agent.edit(name, "one", "one by Ann"), host.done);

      await change(bob.agent, name, "two", "two by Bob");
      assert.equal(project.read(name), lines("one", "two by Bob"));
      assert.equal(project.history(name).length, 1);
    });

    await t.test("a shell command whose host is killed", async () => {
      const pipe = newPipe(project);
      await bob.agent.conversation.play(host.tools.shell(`echo two >> free.txt; cat '${pipe}'`));
      const writer = await open(pipe, "w");
      await bob.kill();
      await writer.close();

      await change(ann.agent, "free.txt", "one", "one by Ann");
      assert.equal(project.read("free.txt"), lines("one by Ann", "two"));
      assert.notEqual(lastAuthor(project, "free.txt"), lastAuthor(project, name));
    });
  });
}
