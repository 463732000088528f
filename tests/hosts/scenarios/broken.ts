// If fileward is missing or broken, the user is told, and the agent can still work.

import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { assertHas, change, lines, type Pair, Stage } from "./stage.ts";

const faults = {
  missing: undefined,
  // A version with no `hook` command exits so, and some hosts take that status for a refusal.
  broken: "#!/bin/sh\necho 'error: unrecognized subcommand' >&2\nexit 2\n",
};

export function brokenFileward(host: Host) {
  for (const [fault, script] of Object.entries(faults)) {
    test(`with fileward ${fault}, the user is told and the agent works`, async (t) => {
      const stage = Stage.of(t, "guarded", { "old.txt": lines("one") });
      const { project } = stage;
      rmSync(project.installed);
      if (script) writeFileSync(project.installed, script, { mode: 0o755 });
      const { agent, finish, output } = await stage.start(host);

      assertHas(await agent.read("old.txt"), "one");
      await change(agent, "old.txt", "one", "edited");
      assert.match(await agent.write("new.txt", lines("written")), host.done);
      await agent.shell("cat old.txt new.txt > both.txt");
      assert.equal(project.read("both.txt"), lines("edited", "written"));

      await finish();
      assert.match(output(), host.warning);
    });
  }
}

/** This goes last in its suite, so that it covers all that the pair has done. */
export function noFalseWarning(host: Host, pair: Pair) {
  test("with fileward in order, the user gets no warning", () => {
    assert.equal(pair.output().match(host.warning)?.[0], undefined);
  });
}
