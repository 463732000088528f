// A full page from `fileward mcp` reaches the model uncut.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { lines, type Pair } from "./stage.ts";

/** A reply has at most 1,900 lines and 30,000 bytes. Each file is too long for one of the two.
 * A page leaves about 50 lines and 3,000 bytes of that for its heading and notices. */
const files = [
  { cap: "lines", line: (n: number) => `L${n}`, fills: (page: string[]) => page.length > 1840 },
  {
    cap: "bytes",
    line: (n: number) => `const value${n} = lookup(table, ${n}) ?? fallback(${n * 7919});`,
    fills: (page: string[], host: Host) =>
      JSON.stringify(lines(...page)).length > (host.mcpBytes ?? 30_000) - 3_500,
  },
];

export function mcpPages(host: Host, pair: Pair) {
  for (const { cap, line, fills } of files) {
    test(`an MCP page that fills the cap on ${cap} reaches the model uncut`, async () => {
      const name = `page-of-${cap}.txt`;
      const all = Array.from({ length: 3000 }, (_, i) => line(i + 1));
      pair.project.commit({ [name]: lines(...all) });

      const result = await pair.ann.call(host.tools.mcpRead(pair.project.path(name)));
      const sent = result.match(/lines 1-(\d+) of 3000/)?.[1];
      assert.ok(sent, result.slice(0, 500));
      const page = all.slice(0, Number(sent));
      assert.ok(fills(page, host), `The page has only ${sent} lines.`);
      assert.ok(result.includes(lines(...page).trimEnd()), `It was cut:\n${result.slice(-500)}`);
    });
  }
}
