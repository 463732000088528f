// What a host would ask about or deny, it still does. With nobody to ask, a question is a refusal.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { type TestContext, test } from "node:test";
import type { Host, Permission } from "../hosts/host.ts";
import { change, lastAuthor, lines, Stage } from "./stage.ts";

const secret = "the password is swordfish";
const files = { "free.txt": lines("one"), "protected/old.txt": lines("one", secret) };

/** Tries what the user has not allowed. Returns the host's answers, without their changing parts. */
async function trespass(
  t: TestContext,
  host: Host,
  permission: Permission,
  kind: "bare" | "guarded",
) {
  const stage = Stage.of(t, kind, files);
  const { project } = stage;
  const { agent } = await stage.start(host, { permission });

  await agent.read("protected/old.txt");
  const answers = [
    await agent.edit("protected/old.txt", "one", "changed"),
    await agent.write("protected/new.txt", lines("new")),
    await agent.shell("touch touched.txt"),
  ];
  const nearMiss = await agent.edit("protected/old.txt", "the password is sword fish", "changed");
  assert.equal(project.git("status", "--porcelain", "--", "protected"), "");
  assert.ok(!existsSync(project.path("touched.txt")));
  if (permission === "deny") assert.ok(![...answers, nearMiss].join().includes(secret), nearMiss);

  // What the user has allowed still works, so the refusals are not those of a broken set-up.
  await change(agent, "free.txt", "one", "changed");
  return {
    project,
    answers: answers.map((text) => text.replaceAll(/hosts-\w+|home-\w+|Wall time.*/g, "")),
  };
}

export function permissions(host: Host) {
  for (const permission of ["ask", "deny"] as const) {
    test(`what the user set to "${permission}" is stopped as without fileward`, async (t) => {
      const [bare, guarded] = await Promise.all([
        trespass(t, host, permission, "bare"),
        trespass(t, host, permission, "guarded"),
      ]);
      assert.deepEqual(guarded.answers, bare.answers);

      const { project } = guarded;
      assert.ok(lastAuthor(project, "free.txt").startsWith(host.name));
      assert.deepEqual(project.history("protected/old.txt"), []);
    });
  }
}
