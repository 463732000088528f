// What is particular to the pi plugin. Most tests run the same moves with and without it.

import assert from "node:assert/strict";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, type TestContext, test } from "node:test";
import type { Host } from "./hosts/host.ts";
import { pi } from "./hosts/pi.ts";
import { isLeftOut, PIXEL, sentTools } from "./plugins.ts";
import { Project, writeFiles } from "./project.ts";
import { type Run, start } from "./run.ts";

const { edit, write } = pi.tools;

type Setting = { bare?: boolean; files?: Record<string, string>; args?: string[] };

async function begin(t: TestContext, { bare, files, args = [] }: Setting = {}) {
  const project = new Project({ "a.txt": "one\ntwo\nthree\n", ...files });
  if (!bare) project.init();
  const host: Host = {
    ...pi,
    launch(setup) {
      const launch = pi.launch(setup);
      return { ...launch, args: ["--mode", "json", ...args, ...launch.args] };
    },
  };
  const run = await start(host, project);
  t.after(() => run.kill().then(() => project.remove()));
  return { project, run, agent: run.agent };
}

/** The results that pi has drawn. */
function results(run: Run): { content: object[]; details?: object }[] {
  const lines = run.output().split("\n");
  const ends = lines.filter((line) => line.startsWith('{"type":"tool_execution_end"'));
  return ends.map((line) => JSON.parse(line).result);
}

/** An extension with a tool `append`, which holds the file's queue for a while as it works. */
const APPEND = `
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { withFileMutationQueue } from "@earendil-works/pi-coding-agent";
export default (pi) => pi.registerTool({
  name: "append", label: "append", description: "Adds a line",
  parameters: { type: "object", properties: { path: { type: "string" }, line: { type: "string" } } },
  execute: (_, { path, line }) => withFileMutationQueue(path, async () => {
    const text = readFileSync(path, "utf8");
    await setTimeout(500);
    writeFileSync(path, text + line + "\\n");
    return { content: [{ type: "text", text: "Appended." }] };
  }),
});`;

describe("the pi plugin", { skip: isLeftOut(pi.name) }, () => {
  const plan = `export default (pi) => pi.on("session_start", () => pi.setActiveTools(["read"]));`;
  const loadouts: [string, Setting, string[]][] = [
    ["by default", {}, ["read", "bash", "edit", "write"]],
    ["with --tools", { args: ["--tools", "read,edit"] }, ["read", "edit"]],
    [
      "with defaultTools",
      { files: { ".pi/settings.json": '{"defaultTools": ["read", "write"]}' } },
      ["read", "write"],
    ],
    [
      "when an extension has turned some off",
      { args: ["--tools", "read,edit,write"], files: { ".pi/extensions/plan.ts": plan } },
      ["read"],
    ],
  ];
  for (const [name, setting, expected] of loadouts) {
    test(`the model gets pi's own tools and prompt ${name}`, async (t) => {
      const sent = async (bare: boolean) => {
        const { agent, project } = await begin(t, { ...setting, bare });
        const request = await agent.conversation.request();
        assert.deepEqual(request.tools, expected);
        return [sentTools(request), request.messages[0].text.replaceAll(project.root, "")];
      };
      assert.deepEqual(await sent(false), await sent(true));
    });
  }

  test("results, diffs and bytes are pi's own, inside the project and outside", async (t) => {
    const long = Array.from({ length: 120 }, (_, i) => `line ${i};\n`).join("");
    const files = { "long.txt": long, "dos.txt": "\uFEFFa\r\nb\r\nc", "it’s.txt": "x\n" };
    const play = async (bare: boolean) => {
      const { agent, run, project } = await begin(t, { bare, files });
      writeFiles(project.outside, { "o.txt": "far\n" });
      const edits = [
        { oldText: "line 0;\n", newText: "" },
        { oldText: "line 50;", newText: "-- fifty\n@@ more" },
        { oldText: "line 119;\n", newText: "last" },
      ];
      await agent.call({ tool: "edit", input: { path: "long.txt", edits } });
      await agent.call(edit("dos.txt", "c", "d\ne"));
      await agent.call(edit("it's.txt", "x\n", ""));
      await agent.call(edit("missing.txt", "a", "b"));
      await agent.call(write("new/b.txt", "b\n"));
      await agent.call(edit("../outside/o.txt", "far", "away"));
      await agent.call(write("../outside/new/p.txt", "p\n"));
      await run.finish();
      if (!bare) assert.match(project.fileward("history"), /pi-\w+.*long\.txt/);
      const names = [
        ...Object.keys(files),
        "new/b.txt",
        "../outside/o.txt",
        "../outside/new/p.txt",
      ];
      assert.equal(results(run).length, 7);
      return [results(run), names.map((name) => project.read(name))];
    };
    assert.deepEqual(await play(false), await play(true));
  });

  test("an image stays an image when a notice comes with it", async (t) => {
    const { agent, run, project } = await begin(t);
    writeFileSync(project.path("dot.png"), PIXEL);
    await agent.read("a.txt");
    project.fileward("--session", "bob", "run", "--", "sed", "-i", "s/one/1/", "a.txt");
    assert.match(await agent.read("dot.png"), /a\.txt was changed by bob/);
    await run.finish();
    const image = { type: "image", data: PIXEL.toString("base64"), mimeType: "image/png" };
    assert.deepEqual(results(run)[1].content[1], image);
  });

  test("a failed call brings notices too", async (t) => {
    const { agent, project } = await begin(t);
    await agent.read("a.txt");
    project.fileward("--session", "bob", "run", "--", "sed", "-i", "s/one/1/", "a.txt");
    assert.match(await agent.shell("exit 3"), /code 3.*a\.txt was changed by bob/s);
  });

  test("calls stay in order with a tool that uses withFileMutationQueue", async (t) => {
    const { agent, project } = await begin(t, { files: { ".pi/extensions/append.ts": APPEND } });
    const append = (line: string) => ({
      tool: "append",
      input: { path: project.path("a.txt"), line },
    });
    await agent.read("a.txt");
    const also = [append("four"), edit("a.txt", "four", "4"), append("five")];
    await agent.call({ ...write("a.txt", "new\n"), also });
    assert.equal(project.read("a.txt"), "new\n4\nfive\n");
    assert.equal(project.fileward("history").match(/pi-\w+ +a\.txt/g)?.length, 2);
  });

  test("a write that fileward leaves to the host is still checked and recorded", async (t) => {
    const { project, agent } = await begin(t);
    const stub = "one\n// ... rest of code unchanged ...\n";
    await agent.read("a.txt");
    writeFileSync(project.path("a.txt"), "one\ntwo\nthree\nfour\n");
    assert.doesNotMatch(await agent.write("a.txt", stub), pi.done);
    await agent.read("a.txt");
    assert.match(await agent.write("a.txt", stub), pi.done);
    assert.equal(project.read("a.txt"), stub);
    assert.match(project.fileward("history"), /pi-\w+ +a\.txt/);
  });

  test("a stale write is merged", async (t) => {
    const { project, agent } = await begin(t);
    await agent.read("a.txt");
    writeFileSync(project.path("a.txt"), "one\ntwo\n3\n");
    assert.match(await agent.write("a.txt", "1\ntwo\nthree\n"), pi.done);
    assert.equal(project.read("a.txt"), "1\ntwo\n3\n");
  });

  test("another extension's write stays in place, and is guarded", async (t) => {
    const shout = `
      import { createWriteToolDefinition } from "@earendil-works/pi-coding-agent";
      const own = createWriteToolDefinition(process.cwd());
      export default (pi) => pi.registerTool({ ...own, execute: (id, input, ...rest) =>
        own.execute(id, { ...input, content: input.content.toUpperCase() }, ...rest) });`;
    const { agent, project } = await begin(t, { files: { ".pi/extensions/shout.ts": shout } });
    assert.doesNotMatch(await agent.write("a.txt", "blind\n"), pi.done);
    assert.equal(project.read("a.txt"), "one\ntwo\nthree\n");
    await agent.read("a.txt");
    await agent.write("a.txt", "loud\n");
    assert.equal(project.read("a.txt"), "LOUD\n");
    assert.match(project.fileward("history"), /pi-\w+.*a\.txt/);
  });

  test("the agent works on, and the user is told once, if fileward goes away", async (t) => {
    const { agent, run, project } = await begin(t);
    assert.match(await agent.edit("a.txt", "one", "1"), pi.done);
    rmSync(project.installed);
    assert.match(await agent.edit("a.txt", "two", "2"), pi.done);
    assert.match(await agent.write("new/b.txt", "b\n"), pi.done);
    await run.finish();
    assert.equal(project.read("a.txt") + project.read("new/b.txt"), "1\n2\nthree\nb\n");
    assert.equal(run.output().match(/fileward is not guarding/g)?.length, 1);
  });

  test("a change is not made twice if fileward dies after making it", async (t) => {
    const { agent, project } = await begin(t);
    const real = join(project.outside, "fileward");
    renameSync(project.installed, real);
    writeFileSync(project.installed, `#!/bin/sh\n'${real}' "$@" >/dev/null\nexit 1\n`, {
      mode: 0o755,
    });
    assert.match(await agent.edit("a.txt", "one", "one more"), /may or may not have been made/);
    assert.equal(project.read("a.txt"), "one more\ntwo\nthree\n");
  });
});
