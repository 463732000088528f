// One run of a real host's process against the scripted model.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent } from "./agent.ts";
import type { Host, Setup } from "./hosts/host.ts";
import { Model } from "./model/server.ts";
import { hostCommands, type Project, writeFiles } from "./project.ts";

export type Options = Partial<Pick<Setup, "permission" | "mcp" | "writableGit">>;

export type Run = {
  agent: Agent;
  /** All that the host has printed for its user. */
  output(): string;
  /** Ends the model's turn, and waits for the host to exit. */
  finish(): Promise<void>;
  /** Ends the host and its children at once, with no chance to run a hook. */
  kill(): Promise<void>;
};

/** The hosts are programs that call home, so none starts where it could. */
function assertOnlyLoopback() {
  const devices = readFileSync("/proc/self/net/dev", "utf8").match(/[^\s:]+(?=:)/g);
  assert.deepEqual([...(devices ?? [])], ["lo"], "Start this through ./offline.");
}

/** Starts a host, and waits for its first request to the model. */
export async function start(host: Host, project: Project, options: Options = {}): Promise<Run> {
  assertOnlyLoopback();
  const model = await Model.start();
  const agent = new Agent(host, project, model);
  const home = project.newHome();
  const { args, env, files } = host.launch({
    home,
    project: project.root,
    outside: project.outside,
    url: model.url,
    prompt: agent.conversation.prompt,
    permission: "allow",
    mcp: false,
    writableGit: true,
    ...options,
  });
  const environment = project.environment(home);
  // A login shell takes its PATH from the profile, as a user's does.
  writeFiles(home, { ...files, ".profile": `PATH='${environment.PATH}'\n` });

  const child = spawn(join(hostCommands, host.name), args, {
    cwd: project.root,
    env: { ...environment, ...env },
    stdio: ["ignore", "pipe", "pipe"],
    // Some hosts start themselves again as a child, so each gets a process group.
    detached: true,
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      output += text;
    });
  }
  await once(child, "spawn");
  const killGroup = () => {
    try {
      process.kill(-(child.pid as number), "SIGKILL");
    } catch {
      // The group has ended by itself.
    }
  };
  process.once("exit", killGroup);
  const closed = once(child, "close").then(([status]) => {
    process.off("exit", killGroup);
    model.stop(new Error(`${host.name} exited with status ${status}:\n${output.slice(-4000)}`));
    return status;
  });

  await agent.conversation.request().catch((cause) => {
    killGroup();
    throw new Error(`${host.name} did not start:\n${output.slice(-4000)}`, { cause });
  });
  return {
    agent,
    output: () => output,
    async finish() {
      await agent.conversation.end();
      assert.equal(await closed, 0, output.slice(-4000));
    },
    async kill() {
      killGroup();
      await closed;
    },
  };
}
