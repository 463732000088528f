// Runs every scenario on every host. HOSTS=pi,codex picks some.

import assert from "node:assert/strict";
import { describe } from "node:test";
import { codex } from "./hosts/codex.ts";
import type { Host } from "./hosts/host.ts";
import { hosts, variants } from "./hosts/index.ts";
import { unguarded } from "./scenarios/bare.ts";
import { brokenFileward, noFalseWarning } from "./scenarios/broken.ts";
import { endedSessions, gitCommands } from "./scenarios/git.ts";
import { interruptedCalls } from "./scenarios/interrupted.ts";
import { mcpPages } from "./scenarios/mcp.ts";
import { names } from "./scenarios/names.ts";
import { news } from "./scenarios/news.ts";
import { outsidePaths } from "./scenarios/outside.ts";
import { pausedCalls } from "./scenarios/paused.ts";
import { permissions } from "./scenarios/permissions.ts";
import { readOnlyGit } from "./scenarios/sandbox.ts";
import { shellCommands } from "./scenarios/shell.ts";
import { sharedPair } from "./scenarios/stage.ts";
import { unseenChanges } from "./scenarios/unseen.ts";

const known = hosts.map((host) => host.name);
const picked = process.env.HOSTS?.split(",") ?? known;
for (const name of picked) assert.ok(known.includes(name), `HOSTS takes ${known}, not "${name}".`);

function scenarios(host: Host) {
  describe("bare", () => {
    const pair = sharedPair(host, "bare");
    unguarded(host, pair);
    outsidePaths(host, pair);
    mcpPages(host, pair);
  });

  describe("after init", () => {
    const pair = sharedPair(host, "guarded");
    unseenChanges(host, pair);
    names(host, pair);
    shellCommands(pair);
    gitCommands(pair);
    news(host, pair);
    outsidePaths(host, pair);
    noFalseWarning(host, pair);
  });

  describe("after init, each in a new project", () => {
    permissions(host);
    brokenFileward(host);
    if (host.variant) return;
    endedSessions(host);
    if (host === codex) readOnlyGit(host);
    interruptedCalls(host);
    pausedCalls(host);
  });
}

// Hosts run two at a time. One host's tests share processes, so they run in turn.
describe("hosts", { concurrency: 2 }, () => {
  for (const host of [...hosts, ...variants].filter(({ name }) => picked.includes(name))) {
    describe([host.name, host.variant].join(" ").trim(), { concurrency: 1 }, () => scenarios(host));
  }
});
