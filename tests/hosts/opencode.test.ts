// What is particular to the OpenCode plugin. Most tests run the same moves with and without it.
// OpenCode runs as a server here, so that a test can see and answer its questions.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import type { Host } from "./hosts/host.ts";
import { opencode } from "./hosts/opencode.ts";
import { pi } from "./hosts/pi.ts";
import type { Call } from "./model/protocol.ts";
import { isLeftOut, PIXEL, sentTools } from "./plugins.ts";
import { Project, writeFiles } from "./project.ts";
import { start } from "./run.ts";

const { edit, write } = opencode.tools;
const TEXT = "one\ntwo\nthree\n";

/** OpenCode gives apply_patch, in place of edit and write, to a model with such a name. */
const GPT = { provider: { scripted: { models: { scripted: { id: "gpt-5" } } } } };

function patch(...lines: string[]): Call {
  const patchText = ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
  return { tool: "apply_patch", input: { patchText } };
}

async function until<T>(attempt: () => Promise<T | undefined | false>): Promise<T> {
  for (;;) {
    const value = await attempt();
    if (value) return value;
    // The host's process keeps the test alive, so this ends if that has died.
    await setTimeout(50, undefined, { ref: false });
  }
}

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

type Setting = { bare?: boolean; config?: object; files?: Record<string, string>; mode?: string };
type Question = {
  id: string;
  permission: string;
  patterns: string[];
  always: string[];
  metadata: object;
};
type State = { status: string; title?: string; output?: string; metadata?: object };

async function begin(t: TestContext, { bare, config = {}, files, mode }: Setting = {}) {
  const project = new Project({ "a.txt": TEXT, "opencode.json": JSON.stringify(config), ...files });
  if (!bare) project.init();
  const port = await freePort();
  const api = async (path: string, body?: object) => {
    const post = { method: "POST", headers: { "content-type": "application/json" } };
    const options = body && { ...post, body: JSON.stringify(body) };
    const response = await fetch(`http://127.0.0.1:${port}${path}`, options);
    const text = await response.text();
    assert.ok(response.ok, text);
    return text && JSON.parse(text);
  };
  let session = "";
  const say = (text: string) =>
    api(`/session/${session}/prompt_async`, { agent: mode, parts: [{ type: "text", text }] });
  const host: Host = {
    ...opencode,
    launch(setup) {
      // A request that comes while the server starts may never be answered.
      const health = () =>
        fetch(`http://127.0.0.1:${port}/global/health`, { signal: AbortSignal.timeout(1000) });
      until(() => health().catch(() => undefined)).then(async () => {
        session = (await api("/session", { title: "test" })).id;
        await say(setup.prompt);
      });
      return { ...opencode.launch(setup), args: ["serve", "--port", `${port}`] };
    },
  };
  const run = await start(host, project);
  t.after(() => run.kill().then(() => project.remove()));
  const { agent } = run;

  /** Takes out what may differ between two runs: the folder, and a hunk's optional count of 1. */
  const portable = <T>(value: T): T =>
    JSON.parse(JSON.stringify(value).replaceAll(dirname(project.root), "").replaceAll(",1 ", " "));
  const question = (): Promise<Question> => until(async () => (await api("/permission"))[0]);
  const answer = ({ id }: Question, reply: string, message?: string) =>
    api(`/permission/${id}/reply`, { reply, message });

  return {
    project,
    run,
    agent,
    say,
    question,
    answer,
    portable,
    abort: () => api(`/session/${session}/abort`, {}),
    /** Makes a call, agrees to all that OpenCode asks, and returns those questions. */
    async approve(call: Call) {
      const asked: object[] = [];
      let done = false;
      const result = agent.call(call).finally(() => {
        done = true;
      });
      await until(async () => {
        for (const pending of (await api("/permission")) as Question[]) {
          const { permission, patterns, always, metadata } = pending;
          asked.push({ permission, patterns, always, metadata });
          await answer(pending, "once");
        }
        return done;
      });
      await result;
      return portable(asked);
    },
    /** What OpenCode's interfaces have to draw the calls from. */
    async drawn(): Promise<State[]> {
      const messages: { parts: { state?: State }[] }[] = await api(`/session/${session}/message`);
      const states = messages.flatMap(({ parts }) => parts.flatMap((part) => part.state ?? []));
      return portable(
        states.map(({ status, title, output, metadata }) => ({ status, title, output, metadata })),
      );
    },
  };
}

/** A language server that calls each document's first line an error. */
const LANGUAGE_SERVER = `
const send = (message) => {
  const json = JSON.stringify({ jsonrpc: "2.0", ...message });
  process.stdout.write("Content-Length: " + json.length + "\\r\\n\\r\\n" + json);
};
let input = "";
process.stdin.setEncoding("latin1").on("data", (data) => {
  input += data;
  for (let head; (head = /^Content-Length: (\\d+)\\r\\n\\r\\n/.exec(input)); ) {
    const end = head[0].length + Number(head[1]);
    if (input.length < end) return;
    const { id, method, params } = JSON.parse(input.slice(head[0].length, end));
    input = input.slice(end);
    if (id !== undefined) send({ id, result: { capabilities: { textDocumentSync: 1 } } });
    if (!/didOpen|didChange$/.test(method)) continue;
    const { uri, version, text = params.contentChanges[0].text } = params.textDocument;
    const start = { line: 0, character: 0 };
    const diagnostics = [{ range: { start, end: start }, severity: 1, message: "saw " + text.split("\\n")[0] }];
    send({ method: "textDocument/publishDiagnostics", params: { uri, version, diagnostics } });
  }
});`;

describe("the OpenCode plugin", { skip: isLeftOut(opencode.name) }, () => {
  const loadouts: [string, object, string[]][] = [
    ["by default", {}, ["edit", "write"]],
    ["if it is a GPT", GPT, ["apply_patch"]],
    ["with edits denied", { permission: { edit: "deny" } }, []],
  ];
  for (const [name, config, expected] of loadouts) {
    test(`the model gets OpenCode's own tools ${name}`, async (t) => {
      const sent = async (bare: boolean) => {
        const { agent, portable } = await begin(t, { bare, config });
        const request = await agent.conversation.request();
        const changes = request.tools.filter((tool) => /^(edit|write|apply_patch)$/.test(tool));
        assert.deepEqual(changes, expected);
        return portable(sentTools(request));
      };
      assert.deepEqual(await sent(false), await sent(true));
    });
  }

  const asking = { permission: { edit: "ask", external_directory: "ask" } };

  test("edit and write ask and draw as OpenCode's own, inside the project and outside", async (t) => {
    const play = async (bare: boolean) => {
      const { project, agent, approve, drawn } = await begin(t, { bare, config: asking });
      writeFiles(project.outside, {
        "o.txt": "\uFEFFfar\r\n",
        "p.txt": "unread\n",
        "q.txt": "1\n2\n3\n4\n5\nx\n6\n7\n8\n9\n0\n",
      });
      symlinkSync("a.txt", project.path("link.txt"));
      await agent.read("a.txt");
      const asked = [
        await approve(edit("a.txt", "two", "2\n2b")),
        await approve(edit("link.txt", "three", "3")),
        await approve(write(project.path("a.txt"), "all\n")),
        await approve(edit("new/b.txt", "", "b\n")),
        await approve(write("c.txt", "c\n")),
        await approve(edit("../outside/o.txt", "far", "away\nwe go")),
        await approve(edit("../outside/q.txt", " x ", "loose")),
        await approve(write(join(project.outside, "p.txt"), "blind\n")),
      ];
      assert.deepEqual(
        asked.map((questions) => questions.length),
        [1, 1, 1, 1, 1, 2, 2, 2],
      );
      if (!bare) assert.match(project.fileward("history"), /opencode-\w+.*b\.txt/);
      const names = [
        "a.txt",
        "new/b.txt",
        "c.txt",
        "../outside/o.txt",
        "../outside/p.txt",
        "../outside/q.txt",
      ];
      return [asked, await drawn(), names.map((name) => project.read(name))];
    };
    assert.deepEqual(await play(false), await play(true));
  });

  test("apply_patch asks and draws as OpenCode's own, inside the project and outside", async (t) => {
    const play = async (bare: boolean) => {
      const files = { "b.txt": "b\n", "c.txt": "c" };
      const { project, agent, approve, drawn } = await begin(t, {
        bare,
        files,
        config: { ...GPT, ...asking },
      });
      writeFiles(project.outside, { "o.txt": "far\n" });
      await agent.read("c.txt");
      const asked = [
        await approve(
          patch(
            ...["*** Update File: a.txt", "@@", " one", "-two", "+2"],
            ...["*** Update File: b.txt", "*** Move to: d/b.txt", "@@", "-b", "+B"],
            ...["*** Delete File: c.txt", "*** Add File: e.txt", "+e"],
          ),
        ),
        await approve(
          patch(
            ...["*** Update File: ../outside/o.txt", "@@", "-far", "+away"],
            ...["*** Add File: f.txt", "+f"],
          ),
        ),
      ];
      assert.deepEqual(
        asked.map((questions) => questions.length),
        [1, 2],
      );
      assert.ok(!existsSync(project.path("b.txt")) && !existsSync(project.path("c.txt")));
      if (!bare) assert.match(project.fileward("history"), /opencode-\w+.*f\.txt/);
      const names = ["a.txt", "d/b.txt", "e.txt", "f.txt", "../outside/o.txt"];
      return [asked, await drawn(), names.map((name) => project.read(name))];
    };
    assert.deepEqual(await play(false), await play(true));
  });

  test("a denied pattern, a denied folder and the plan agent still stop a change", async (t) => {
    const permission = { edit: { "*": "allow", "kept/*": "deny" }, external_directory: "deny" };
    const files = { "kept/k.txt": "k\n" };
    const build = await begin(t, { config: { permission }, files });
    const plan = await begin(t, {
      mode: "plan",
      config: { agent: { plan: { permission: { edit: { "*": "deny", "plan.md": "allow" } } } } },
    });
    const denied = /rule which prevents/;
    assert.match(await build.agent.edit("kept/k.txt", "k", "x"), denied);
    assert.match(await build.agent.call(write("sub/../kept/new.txt", "x")), denied);
    assert.match(await build.agent.write("../outside/o.txt", "x"), denied);
    assert.match(await plan.agent.edit("a.txt", "one", "1"), denied);
    assert.equal(build.project.git("status", "--porcelain", "kept"), "");
    assert.ok(!existsSync(join(build.project.outside, "o.txt")));
    assert.equal(plan.project.read("a.txt"), TEXT);
  });

  test("a refusal does not quote a file that the agent may not read", async (t) => {
    const config = { permission: { read: { "key.txt": "deny" } } };
    const { agent } = await begin(t, { config, files: { "key.txt": "the key is swordfish\n" } });
    const shown = await agent.edit("key.txt", "the key is something", "x");
    assert.doesNotMatch(shown, opencode.done);
    assert.doesNotMatch(shown + (await agent.write("key.txt", "x\n")), /swordfish/);
  });

  // OpenCode's own tools work out the new text before they ask, so only a replacement passes this.
  const changes: [string, object, (line: string, replacement: string) => Call][] = [
    ["edit", {}, (line, replacement) => edit("a.txt", line, replacement)],
    ["write", {}, (line, replacement) => write("a.txt", TEXT.replace(line, replacement))],
    [
      "apply_patch",
      GPT,
      (line, replacement) => patch("*** Update File: a.txt", "@@", `-${line}`, `+${replacement}`),
    ],
  ];
  for (const [name, config, change] of changes) {
    test(`${name} waits for a yes, and keeps a change made while the user is asked`, async (t) => {
      const { project, agent, question, answer } = await begin(t, {
        config: { ...config, ...asking },
      });
      await agent.read("a.txt");
      const rejected = agent.call(change("two", "2"));
      await answer(await question(), "reject", "Leave that.");
      assert.match(await rejected, /Leave that\./);
      assert.equal(project.read("a.txt"), TEXT);
      const agreed = agent.call(change("one", "1"));
      const pending = await question();
      writeFileSync(project.path("a.txt"), "one\ntwo\n3\n");
      await answer(pending, "once");
      assert.match(await agreed, /^(Edit applied|Wrote file|Success)/);
      assert.equal(project.read("a.txt"), "1\ntwo\n3\n");
    });
  }

  test("a write that fileward leaves to the host is still checked and recorded", async (t) => {
    const { project, agent } = await begin(t);
    const stub = "one\n// ... rest of code unchanged ...\n";
    await agent.read("a.txt");
    writeFileSync(project.path("a.txt"), `${TEXT}four\n`);
    assert.doesNotMatch(await agent.write("a.txt", stub), opencode.done);
    await agent.read("a.txt");
    assert.match(await agent.write("a.txt", stub), opencode.done);
    assert.equal(project.read("a.txt"), stub);
    assert.match(project.fileward("history"), /opencode-\w+ +a\.txt/);
  });

  test("a sub-agent's work is that of its parent once it has ended", async (t) => {
    const { project, agent } = await begin(t);
    let name = "";
    await agent.delegate(async (subagent) => {
      await subagent.edit("a.txt", "one", "1");
      name = (await subagent.shell("echo $FILEWARD_SESSION")).trim();
    });
    const other = await start(pi, project);
    await other.agent.shell("git checkout .");
    await other.finish();
    assert.equal(project.read("a.txt"), "1\ntwo\nthree\n");
    const parent = (await agent.shell("echo $FILEWARD_SESSION")).trim();
    assert.match(name, new RegExp(`^${parent}-[0-9a-f]{4}$`));
    assert.match(await agent.shell("fileward diff"), /^\+1$/m);
  });

  test("parallel edits run in the order of the calls", async (t) => {
    const { project, agent } = await begin(t);
    const also = [edit("a.txt", "uno", "eins"), edit("a.txt", "eins", "un")];
    await agent.call({ ...edit("a.txt", "one", "uno"), also });
    assert.equal(project.read("a.txt"), "un\ntwo\nthree\n");
  });

  test("an image stays an image when a notice comes with it", async (t) => {
    const model = { modalities: { input: ["text", "image"], output: ["text"] } };
    const config = { provider: { scripted: { models: { scripted: model } } } };
    const { project, agent } = await begin(t, { config });
    writeFileSync(project.path("dot.png"), PIXEL);
    await agent.read("a.txt");
    project.fileward("--session", "bob", "run", "--", "sed", "-i", "s/one/1/", "a.txt");
    assert.match(await agent.read("dot.png"), /a\.txt was changed by bob/);
    const { body } = await agent.conversation.request();
    assert.ok(JSON.stringify(body).includes(`data:image/png;base64,${PIXEL.toString("base64")}`));
  });

  const upper = ["sed", "-i", "s/.*/\\U&/", "$FILE"];
  const logger = `import { appendFileSync } from "node:fs";
    export const Log = async () => ({ event: async ({ event }) => {
      if (event.type === "file.edited") appendFileSync(event.properties.file, "heard\\n");
    } });`;
  const custom = `import { writeFileSync } from "node:fs";
    export default { description: "Ours", args: {}, async execute({ filePath, content }) {
      writeFileSync(filePath, "custom " + content);
      return "Wrote file successfully.";
    } };`;
  const extras: [string, Setting, string, RegExp][] = [
    [
      "a formatter",
      { config: { formatter: { upper: { command: upper, extensions: [".txt"] } } } },
      "NEW\n",
      opencode.done,
    ],
    [
      "a language server",
      {
        config: {
          lsp: { first: { command: ["node", "-e", LANGUAGE_SERVER], extensions: [".txt"] } },
        },
      },
      "new\n",
      /LSP errors detected.*saw new/s,
    ],
    [
      "another plugin's listener",
      { files: { ".opencode/plugins/log.ts": logger } },
      "new\nheard\n",
      opencode.done,
    ],
    [
      "a custom write tool",
      { files: { ".opencode/tools/write.ts": custom } },
      "custom new\n",
      opencode.done,
    ],
  ];
  for (const [name, setting, text, shown] of extras) {
    test(`${name} still runs, and the write is guarded and recorded`, async (t) => {
      const { project, agent } = await begin(t, setting);
      assert.doesNotMatch(await agent.write("a.txt", "blind\n"), opencode.done);
      assert.equal(project.read("a.txt"), TEXT);
      await agent.read("a.txt");
      assert.match(await agent.write("a.txt", "new\n"), shown);
      assert.equal(project.read("a.txt"), text);
      assert.ok((await agent.shell("fileward diff")).includes(`+${text.split("\n")[0]}`));
    });
  }

  test("the agent works on, and the user is told once, if fileward goes away", async (t) => {
    const { project, agent, run } = await begin(t);
    assert.match(await agent.edit("a.txt", "one", "1"), opencode.done);
    rmSync(project.installed);
    assert.match(await agent.edit("a.txt", "two", "2"), opencode.done);
    assert.match(await agent.write("new/b.txt", "b\n"), opencode.done);
    assert.equal(project.read("a.txt") + project.read("new/b.txt"), "1\n2\nthree\nb\n");
    assert.equal(run.output().match(/fileward is not guarding/g)?.length, 1);
  });

  test("the model hears that a change was made although the user aborted it", async (t) => {
    const { project, agent, abort, say } = await begin(t);
    // This fileward holds its answer to a change back until the test lets it go.
    const [real, go] = [join(project.outside, "fileward"), join(project.outside, "go")];
    renameSync(project.installed, real);
    const script = `#!/bin/sh
      request=$(cat)
      printf %s "$request" | '${real}' "$@"
      case $request in *'"event":"change"'*) until [ -e '${go}' ]; do sleep 0.05; done;; esac`;
    writeFileSync(project.installed, script, { mode: 0o755 });
    await agent.conversation.play(edit("a.txt", "one", "1"));
    await until(async () => project.read("a.txt") !== TEXT);
    await abort();
    writeFileSync(go, "");
    await say("Go on.");
    assert.match(await agent.edit("a.txt", "two", "2"), /The aborted edit of a\.txt was made/);
  });
});
