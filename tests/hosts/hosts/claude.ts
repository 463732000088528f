import type { Host } from "./host.ts";

/** What no rule covers, Claude Code asks about. Only that could a hook's "allow" override. */
const rules = (project: string) => ({
  allow: { allow: ["Edit", "Write", "Bash", "mcp__fileward"] },
  ask: { allow: [`Edit(/${project}/free.txt)`] },
  deny: {
    allow: ["Edit", "Write", "Bash"],
    deny: [`Edit(/${project}/protected/**)`, `Read(/${project}/protected/**)`, "Bash(touch *)"],
  },
});

export const claude: Host = {
  name: "claude",

  launch: ({ url, prompt, permission, project, outside, mcp }) => ({
    args: [
      "--print",
      "--output-format",
      "stream-json",
      "--verbose",
      "--include-hook-events",
      prompt,
    ],
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    },
    files: {
      ".claude/settings.json": {
        permissions: {
          defaultMode: "default",
          additionalDirectories: [outside],
          ...rules(project)[permission],
        },
      },
      ".claude.json": {
        mcpServers: mcp ? { fileward: { command: "fileward", args: ["mcp"] } } : {},
      },
    },
  }),

  tools: {
    read: (file_path) => ({ tool: "Read", input: { file_path } }),
    edit: (file_path, old_string, new_string) => ({
      tool: "Edit",
      input: { file_path, old_string, new_string },
    }),
    write: (file_path, content) => ({ tool: "Write", input: { file_path, content } }),
    shell: (command) => ({ tool: "Bash", input: { command } }),
    mcpRead: (path) => ({ tool: "mcp__fileward__read", input: { path } }),
  },

  done: /has been updated|File created successfully/,
  warning: /"hook_response".*"stderr":"[^"].*"outcome":"error"/,
  refusesStaleWrites: true,

  subagents: {
    named: true,
    start: (prompt) => ({
      tool: "Agent",
      input: {
        description: "A part",
        prompt,
        subagent_type: "general-purpose",
        run_in_background: false,
      },
    }),
  },
};
