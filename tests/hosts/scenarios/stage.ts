// The set-ups that scenarios start from, and their clean-up.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { after, before, beforeEach, type TestContext } from "node:test";
import type { Agent } from "../agent.ts";
import type { Host } from "../hosts/host.ts";
import { Project } from "../project.ts";
import { type Options, type Run, start } from "../run.ts";

/** A project of its own, and the hosts that run in it. */
export class Stage {
  readonly project: Project;
  readonly #runs: Run[] = [];

  constructor(kind: "bare" | "guarded", files: Record<string, string> = {}) {
    this.project = new Project(files);
    if (kind === "guarded") this.project.init();
  }

  /** A stage that lasts as long as one test. */
  static of(t: TestContext, ...setup: ConstructorParameters<typeof Stage>): Stage {
    const stage = new Stage(...setup);
    t.after(() => stage.clear());
    return stage;
  }

  async start(host: Host, options?: Options): Promise<Run> {
    const run = await start(host, this.project, options);
    this.#runs.push(run);
    return run;
  }

  async clear() {
    await Promise.all(this.#runs.map((run) => run.kill()));
    this.project.remove();
  }
}

/** Two live agents, each in its own process of one host. */
export type Pair = { project: Project; ann: Agent; bob: Agent; output(): string };

/**
 * Gives all tests of a suite the same pair, because hosts are slow to start. Each test finds
 * everything committed. The pair is filled in only once the tests run.
 */
export function sharedPair(host: Host, kind: "bare" | "guarded"): Pair {
  const pair = {} as Pair;
  let stage: Stage | undefined;
  before(async () => {
    stage = new Stage(kind);
    const [ann, bob] = await Promise.all([stage.start(host, { mcp: true }), stage.start(host)]);
    Object.assign(pair, {
      project: stage.project,
      ann: ann.agent,
      bob: bob.agent,
      output: ann.output,
    });
  });
  beforeEach(() => pair.project.commit());
  after(() => stage?.clear());
  return pair;
}

export const lines = (...texts: string[]) => texts.map((text) => `${text}\n`).join("");

/** Reads a file and edits one line, as a model does. Returns what it is shown for the edit. */
export async function change(agent: Agent, name: string, line: string, replacement: string) {
  await agent.read(name);
  const result = await agent.edit(name, line, replacement);
  assert.match(result, agent.host.done);
  return result;
}

/** The session that made the newest change to a file. */
export function lastAuthor(project: Project, name: string): string {
  const by = project.history(name)[0]?.by;
  assert.ok(by, `The history names nobody for ${name}.`);
  return by;
}

/** A named pipe. Opening it waits for a command to read it, and closing it lets that command go on. */
export function newPipe(project: Project): string {
  const path = join(project.outside, randomUUID());
  execFileSync("mkfifo", [path]);
  return path;
}

export function assertHas(text: string, part: string) {
  assert.ok(text.includes(part), `${JSON.stringify(part)} is not in:\n${text}`);
}
