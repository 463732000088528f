// The agent hears of others' changes with its tool results.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Host } from "../hosts/host.ts";
import { assertHas, change, lastAuthor, lines, type Pair } from "./stage.ts";

export function news(host: Host, pair: Pair) {
  // An edit makes a file the agent's concern on every host, also on one with no tool for reading.
  test("the next result tells of another's change, once", async () => {
    const { project, ann, bob } = pair;
    project.commit({ "news.txt": lines("one", "two", "three") });
    await change(ann, "news.txt", "one", "one by Ann");
    await change(bob, "news.txt", "three", "three by Bob");
    const notice = `news.txt was changed by ${lastAuthor(project, "news.txt")}`;

    assertHas(await ann.write("elsewhere.txt", lines("new")), notice);
    assert.ok(!(await ann.shell("true")).includes(notice));
  });

  test("a shell command's result has the news too", async () => {
    const { project, ann, bob } = pair;
    project.commit({ "shell-news.txt": lines("one", "two", "three") });
    await change(ann, "shell-news.txt", "one", "one by Ann");
    await bob.shell("sed -i s/three/3/ shell-news.txt");

    const notice = `shell-news.txt was changed by ${lastAuthor(project, "shell-news.txt")}`;
    assertHas(await ann.shell("true"), notice);
  });

  test("an edit that uses a name which another has removed gets the notice", async () => {
    const { project, ann, bob } = pair;
    project.commit({
      "util.py": lines("def is_number(text):", "    return text.isdigit()", "", "LIMIT = 10"),
      "main.py": lines("import util", "", "def main(text):", "    return text"),
    });
    await change(ann, "util.py", "LIMIT = 10", "LIMIT = 20");
    await ann.read("main.py");
    await change(bob, "util.py", "def is_number(text):", "def is_numeric(text):");

    const result = await ann.edit("main.py", "    return text", "    return util.is_number(text)");
    assert.match(result, host.done);
    assertHas(result, "The name `is_number`");
    assertHas(result, `removed from util.py by ${lastAuthor(project, "util.py")}`);
  });

  if (host.name === "codex") return;

  test("a read is enough to hear of a file, and a read's result has the news", async () => {
    const { project, ann, bob } = pair;
    project.commit({ "only-read.txt": lines("one"), "next.txt": lines("next") });
    await ann.read("only-read.txt");
    await change(bob, "only-read.txt", "one", "one by Bob");

    const notice = `only-read.txt was changed by ${lastAuthor(project, "only-read.txt")}`;
    assertHas(await ann.read("next.txt"), notice);
  });
}
