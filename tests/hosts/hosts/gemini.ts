import type { Host } from "./host.ts";

const decisions = { allow: "allow", ask: "ask_user", deny: "deny" };

export const gemini: Host = {
  name: "gemini",

  launch: ({ url, prompt, permission, project, outside, mcp }) => ({
    args: ["--model", "gemini-2.5-pro", "--include-directories", outside, "--prompt", prompt],
    env: { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: url },
    files: {
      ".gemini/settings.json": {
        security: { auth: { selectedType: "gemini-api-key" } },
        general: { enableAutoUpdate: false },
        privacy: { usageStatisticsEnabled: false },
        // A script repeats itself more than a model may.
        model: { disableLoopDetection: true },
        mcpServers: mcp ? { fileward: { command: "fileward", args: ["mcp"], trust: true } } : {},
      },
      ".gemini/trustedFolders.json": { [project]: "TRUST_FOLDER", [outside]: "TRUST_FOLDER" },
      ".gemini/policies/user.toml": `
[[rule]]
toolName = ["replace", "write_file", "run_shell_command"]
decision = "allow"
priority = 100
allowRedirection = true

[[rule]]
toolName = ["replace", "write_file"${permission === "deny" ? ', "read_file"' : ""}]
argsPattern = "/protected/"
decision = "${decisions[permission]}"
priority = 200

[[rule]]
toolName = "run_shell_command"
commandPrefix = "touch"
decision = "${decisions[permission]}"
priority = 200
`,
    },
  }),

  tools: {
    read: (file_path) => ({ tool: "read_file", input: { file_path } }),
    edit: (file_path, old_string, new_string) => ({
      tool: "replace",
      input: { file_path, old_string, new_string, instruction: "Replace the line." },
    }),
    write: (file_path, content) => ({ tool: "write_file", input: { file_path, content } }),
    shell: (command) => ({ tool: "run_shell_command", input: { command } }),
    mcpRead: (path) => ({ tool: "mcp_fileward_read", input: { path } }),
  },

  done: /Successfully (modified|overwrote|created)/,
  warning: /Hook.*fileward.*failed/,

  subagents: {
    named: false,
    start: (prompt) => ({ tool: "invoke_agent", input: { agent_name: "generalist", prompt } }),
    finish: { tool: "complete_task", input: { result: { response: "Done." } } },
  },
};
