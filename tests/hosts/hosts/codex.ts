import type { Call } from "../model/protocol.ts";
import type { Host } from "./host.ts";

const patch = (...lines: string[]): Call => ({
  tool: "apply_patch",
  input: ["*** Begin Patch", ...lines, "*** End Patch", ""].join("\n"),
});

const added = (text: string) => text.trimEnd().replace(/^/gm, "+");

const shell = (cmd: string): Call => ({
  tool: "exec_command",
  input: { cmd, yield_time_ms: 30_000 },
});

export const codex: Host = {
  name: "codex",

  launch: ({ url, prompt, permission, project, outside, mcp }) => ({
    // The flag stands for the user's trusting the project's hooks, which needs a terminal.
    args: ["exec", "--dangerously-bypass-hook-trust", "--add-dir", outside, prompt],
    env: {},
    files: {
      ".codex/config.toml": `
model = "gpt-5.5"
model_provider = "scripted"
sandbox_mode = "${permission === "allow" ? "workspace-write" : "read-only"}"

[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
wire_api = "responses"

[projects.${JSON.stringify(project)}]
trust_level = "trusted"

[mcp_servers.fileward]
enabled = ${mcp}
required = ${mcp}
command = "fileward"
args = ["mcp"]
default_tools_approval_mode = "approve"
`,
    },
  }),

  tools: {
    // Codex has no tool for reading, and none for replacing a file.
    read: (path) => shell(`cat '${path}'`),
    edit: (path, line, replacement) =>
      patch(`*** Update File: ${path}`, "@@", `-${line}`, added(replacement)),
    write: (path, content) => patch(`*** Add File: ${path}`, added(content)),
    shell,
    mcpRead: (path) => ({ namespace: "mcp__fileward", tool: "read", input: { path } }),
  },

  done: /Success\. Updated the following files/,

  subagents: {
    start: (message) => ({ namespace: "multi_agent_v1", tool: "spawn_agent", input: { message } }),
  },
};
