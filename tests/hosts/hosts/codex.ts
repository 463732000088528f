import type { Call } from "../model/protocol.ts";
import type { Host, Launch, Setup, Tools } from "./host.ts";
import { addFile, updateFile } from "./patch.ts";

/** Codex asks before it changes what its sandbox may only read. */
const access = { allow: "write", ask: "read", deny: "deny" };
const decisions = { allow: "allow", ask: "prompt", deny: "forbidden" };

const launch = (
  model: string,
  { url, prompt, permission, project, outside, mcp, writableGit }: Setup,
): Launch => ({
  // The flag stands for the user's trusting the project's hooks, which needs a terminal.
  args: ["exec", "--dangerously-bypass-hook-trust", prompt],
  env: {},
  files: {
    ".codex/config.toml": `
model = "${model}"
model_provider = "scripted"
default_permissions = "user"
analytics.enabled = false

# Codex's own profile may also write in /tmp, and a killed sandbox leaves an empty .git there.
[permissions.user.filesystem]
":root" = "read"
":tmpdir" = "write"
${JSON.stringify(project)} = "write"
${JSON.stringify(outside)} = "write"
${JSON.stringify(`${project}/.git`)} = "${writableGit ? "write" : "read"}"
${permission === "allow" ? "" : `${JSON.stringify(`${project}/protected`)} = "${access[permission]}"`}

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
    ".codex/rules/user.rules": `prefix_rule(pattern = ["touch"], decision = "${decisions[permission]}")\n`,
  },
});

const shell = (cmd: string): Call => ({
  tool: "exec_command",
  input: { cmd, yield_time_ms: 30_000 },
});

const tools: Tools = {
  // Codex has no tool for reading.
  read: (path) => shell(`cat '${path}'`),
  edit: (...edit) => ({ tool: "apply_patch", input: updateFile(...edit) }),
  write: (...write) => ({ tool: "apply_patch", input: addFile(...write) }),
  shell,
  mcpRead: (path) => ({ namespace: "mcp__fileward", tool: "read", input: { path } }),
};

export const codex: Host = {
  name: "codex",
  launch: (setup) => launch("gpt-5.5", setup),
  tools,
  done: /Success\. Updated the following files/,
  warning: /^hook: \w+ Failed/m,
  onlyPatches: true,

  subagents: {
    named: true,
    start: (message) => ({ namespace: "multi_agent_v1", tool: "spawn_agent", input: { message } }),
  },
};

/** The same call from a script, which prints this part of its result. */
function inScript({ namespace, tool, input }: Call, print: string): Call {
  const name = namespace ? `${namespace}__${tool}` : tool;
  const call = `const result = await tools.${name}(${JSON.stringify(input)});`;
  return { tool: "exec", input: `// @exec: {"yield_time_ms": 60000}\n${call}\ntext(${print});` };
}

/** Codex's newer models have no direct tools. A patch that fails there throws. */
export const codexInCodeMode: Host = {
  ...codex,
  variant: "in code mode",
  launch: (setup) => launch("gpt-6.2-sol", setup),
  tools: {
    read: (path) => inScript(tools.read(path), "result.output"),
    edit: (...edit) => inScript(tools.edit(...edit), "result"),
    write: (...write) => inScript(tools.write(...write), "result"),
    shell: (command) => inScript(shell(command), "result.output"),
    mcpRead: (path) => inScript(tools.mcpRead(path), "result.content[0].text"),
  },
  done: /^Script completed/m,
  subagents: undefined,
};
