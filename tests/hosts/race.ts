// Races all five hosts on one file, first bare and then after `fileward init`, and prints the counts.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import type { Agent } from "./agent.ts";
import { hosts } from "./hosts/index.ts";
import { lines, Stage } from "./scenarios/stage.ts";

const FILE = "tasks.txt";
const EDITS = 100;
const TRIES = 10;

type Count = { host: string; done: number; lost: number; refusals: number };

/** The hash keeps the lines unlike, so that no host's loose matching takes one for another. */
function task(host: string, n: number, state: "open" | "closed"): string {
  return `${host} task ${n} (${hash("sha256", `${host} ${n}`).slice(0, 16)}) is ${state}`;
}

const numbers = Array.from({ length: EDITS }, (_, i) => i + 1);

/** Each edit has a line of its own, so no two edits disagree and every one can be kept. */
const tasks = (state: "open" | "closed") =>
  lines(...numbers.flatMap((n) => hosts.map(({ name }) => task(name, n, state))));

/** Closes the agent's tasks one by one. After a refusal it reads the file and tries again. */
async function work(agent: Agent) {
  const { name, done } = agent.host;
  const reported: string[] = [];
  let refusals = 0;
  for (const n of numbers) {
    for (let tries = 0; tries < TRIES; tries++) {
      const closed = task(name, n, "closed");
      if (done.test(await agent.edit(FILE, task(name, n, "open"), closed))) {
        reported.push(closed);
        break;
      }
      refusals++;
      await agent.read(FILE);
    }
  }
  return { host: name, reported, refusals };
}

async function race(kind: "bare" | "guarded") {
  const stage = new Stage(kind, { [FILE]: tasks("open") });
  try {
    const runs = await Promise.all(hosts.map((host) => stage.start(host)));
    await Promise.all(runs.map(({ agent }) => agent.read(FILE)));
    const results = await Promise.all(runs.map(({ agent }) => work(agent)));

    const text = stage.project.read(FILE);
    const kept = new Set(text.split("\n"));
    const counts = results.map(({ host, reported, refusals }) => ({
      host,
      done: reported.length,
      lost: reported.filter((line) => !kept.has(line)).length,
      refusals,
    }));
    // Bare hosts that overwrite the file at once can leave NUL bytes in it, which `blame` refuses.
    return { counts, text, authors: kind === "guarded" ? stage.project.authors(FILE) : [] };
  } finally {
    await stage.clear();
  }
}

function print(title: string, counts: Count[]): Count {
  const sum = (key: Exclude<keyof Count, "host">) => counts.reduce((n, count) => n + count[key], 0);
  const all = { host: "all", done: sum("done"), lost: sum("lost"), refusals: sum("refusals") };
  const row = (first: string, ...cells: (string | number)[]) =>
    console.log(first.padEnd(12) + cells.map((cell) => String(cell).padStart(15)).join(""));
  row(title, "reported done", "of those, lost", "refusals");
  for (const { host, done, lost, refusals } of [...counts, all]) row(host, done, lost, refusals);
  console.log();
  return all;
}

// How many are lost here depends on timing, so it is only printed.
print("bare", (await race("bare")).counts);

const { counts, text, authors } = await race("guarded");
const all = print("after init", counts);
assert.equal(all.lost, 0, "Edits that were reported done are lost.");
assert.equal(all.done, hosts.length * EDITS, "Some edits never got through.");
assert.equal(text, tasks("closed"));
const misnamed = text
  .trimEnd()
  .split("\n")
  .filter((line, i) => authors[i]?.split("-")[0] !== line.split(" ")[0]);
assert.deepEqual(misnamed, [], "The history has these lines under another name, or under none.");
