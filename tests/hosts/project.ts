// A scratch git project, with the folders and the environment that its hosts get.

import { execFileSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";

const binary = resolve(
  process.env.FILEWARD ?? join(import.meta.dirname, "../../target/debug/fileward"),
);

export const hostCommands = join(import.meta.dirname, "node_modules/.bin");

export function writeFiles(folder: string, files: Record<string, string | object>) {
  for (const [name, content] of Object.entries(files)) {
    const path = resolve(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  }
}

export class Project {
  readonly #scratch = realpathSync(mkdtempSync(join(tmpdir(), "hosts-")));
  readonly #tmp = this.#folder("tmp");
  readonly #bin = this.#folder("bin");
  readonly root = this.#folder("project");
  readonly outside = this.#folder("outside");
  /** The `fileward` that hosts find on their PATH. A test may remove or replace it. */
  readonly installed = join(this.#bin, "fileward");

  /** Makes a repository whose first commit has these files. */
  constructor(files: Record<string, string> = {}) {
    symlinkSync(binary, this.installed);
    symlinkSync(process.execPath, join(this.#bin, "node"));
    this.git("init", "--quiet", "--initial-branch=main");
    this.git("config", "user.name", "Tester");
    this.git("config", "user.email", "tester@example.com");
    this.commit(files);
  }

  /** Runs `fileward init`, and commits the settings as a team would. */
  init() {
    this.fileward("init");
    this.commit();
  }

  /** Writes these files, and commits the whole tree as a person would. */
  commit(files: Record<string, string> = {}) {
    writeFiles(this.root, files);
    this.git("add", "--all");
    this.git("commit", "--quiet", "--allow-empty", "--message", "Add files");
  }

  path(name: string): string {
    return resolve(this.root, name);
  }

  read(name: string): string {
    return readFileSync(this.path(name), "utf8");
  }

  git(...args: string[]): string {
    return this.#run("git", args);
  }

  fileward(...args: string[]): string {
    return this.#run(binary, args);
  }

  /** The changes to a file that fileward has recorded, newest first. */
  history(name: string): { id: number; by?: string }[] {
    return JSON.parse(this.fileward("--json", "history", name)).changes;
  }

  /** Who wrote each line of a file. */
  authors(name: string): (string | null)[] {
    const { lines } = JSON.parse(this.fileward("--json", "blame", name));
    return lines.map((line: { by: string | null }) => line.by);
  }

  newHome(): string {
    return mkdtempSync(join(this.#scratch, "home-"));
  }

  /** Nothing is inherited, so that no real key or setting reaches a host. */
  environment(home: string): Record<string, string> {
    return {
      HOME: home,
      PATH: [this.#bin, hostCommands, "/usr/bin", "/bin"].join(delimiter),
      PWD: this.root,
      // Codex will not put its helper programs in a home that lies inside TMPDIR.
      TMPDIR: this.#tmp,
      SHELL: "/bin/bash",
      LANG: "C.UTF-8",
      // It shortens the start of the hosts that run on Node.
      NODE_COMPILE_CACHE: join(import.meta.dirname, "node_modules/.cache/node"),
      NO_COLOR: "1",
      GIT_CONFIG_NOSYSTEM: "1",
    };
  }

  remove() {
    rmSync(this.#scratch, { recursive: true, force: true, maxRetries: 5 });
  }

  #folder(name: string): string {
    const path = join(this.#scratch, name);
    mkdirSync(path);
    return path;
  }

  #run(command: string, args: string[]): string {
    const env = this.environment(this.#tmp);
    return execFileSync(command, args, { cwd: this.root, env, encoding: "utf8", stdio: "pipe" });
  }
}
