import type { Host } from "./host.ts";

export const claude: Host = {
  name: "claude",

  launch: ({ url, prompt, permission, outside, mcp }) => ({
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
          [permission]: ["Edit", "Write", "Bash", "mcp__fileward"],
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

  subagents: {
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
