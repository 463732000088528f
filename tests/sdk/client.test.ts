// Drives `fileward mcp` with the official SDK, with a handshake and on the stateless revision.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Client, type VersionNegotiationMode } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Ajv2020 } from "ajv/dist/2020.js";

type Json = Record<string, unknown>;
type Outcome = Json & { error?: Json };

const binary =
  process.env.FILEWARD_BIN ?? join(import.meta.dirname, "../../target/debug/fileward-under-test");
const modes: VersionNegotiationMode[] = ["legacy", { pin: "2026-07-28" }];

for (const mode of modes) {
  test(`every tool works and fits its schemas (${JSON.stringify(mode)})`, async (t) => {
    const root = mkdtempSync(join(tmpdir(), "fileward-sdk-"));
    const file = join(root, "f");
    const client = new Client({ name: "sdk", version: "1" }, { versionNegotiation: { mode } });
    t.after(async () => {
      await client.close();
      rmSync(root, { recursive: true });
    });
    const args = ["mcp", "--structured", "--root", root, "--max-request-size", "1MB"];
    await client.connect(new StdioClientTransport({ command: binary, args }));
    const { tools } = await client.listTools();
    const ajv = new Ajv2020({ strict: true });

    async function call(name: string, given: Json): Promise<Outcome> {
      const tool = tools.find((listed) => listed.name === name);
      assert.ok(tool?.outputSchema);
      const input = { session: "ann", ...given };
      assert.ok(ajv.validate(tool.inputSchema as Json, input), ajv.errorsText());
      const result = await client.callTool({ name, arguments: input });
      assert.ok(
        ajv.validate(tool.outputSchema as Json, result.structuredContent),
        ajv.errorsText(),
      );
      const outcome = result.structuredContent as Outcome;
      assert.equal(result.isError, outcome.error !== undefined);
      return outcome;
    }
    const edit = (from: string, to: string): Promise<Outcome> =>
      call("edit", { path: "f", edits: [{ old_string: from, new_string: to }] });

    await call("write", { path: "f", content: "<0>\n" });
    await Promise.all(Array.from({ length: 50 }, (_, n) => edit(`<${n}>`, `<${n + 1}>`)));
    assert.equal((await call("read", { path: "f" })).content, "<50>\n");

    const patch = "*** Begin Patch\n*** Update File: f\n*** Move to: g\n*** End Patch";
    const { change } = await call("apply_patch", { patch });
    const { changes } = await call("history", { limit: 1 });
    assert.equal((changes as Json[])[0]?.id, change);
    await call("undo", { change });
    assert.equal(readFileSync(file, "utf8"), "<50>\n");

    await call("read", { path: "f" });
    assert.equal((await edit("<5O>", "x")).error?.code, "no_match");
    writeFileSync(file, "<50> and more\n");
    assert.deepEqual((await call("status", {})).changed, [{ path: "f" }]);
    assert.equal((await edit("<50>", "x")).error?.code, "conflict");
    const huge = await call("write", { path: "g", content: "x".repeat(2_000_000) });
    assert.equal(huge.error?.code, "too_large");
  });
}
