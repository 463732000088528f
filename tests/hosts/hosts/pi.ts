import type { Host } from "./host.ts";

export const pi: Host = {
  name: "pi",

  launch: ({ url, prompt, mcp }) => ({
    args: ["--print", "--approve", "--provider", "scripted", "--model", "scripted", prompt],
    env: { PI_OFFLINE: "1" },
    files: {
      ".pi/agent/models.json": {
        providers: {
          scripted: {
            baseUrl: `${url}/v1`,
            api: "openai-completions",
            apiKey: "dummy",
            models: [{ id: "scripted", contextWindow: 10_000_000 }],
          },
        },
      },
      ".pi/agent/mcp.json": {
        mcpServers: mcp
          ? { fileward: { command: "fileward", args: ["mcp"], exposure: "direct" } }
          : {},
      },
    },
  }),

  tools: {
    read: (path) => ({ tool: "read", input: { path } }),
    edit: (path, oldText, newText) => ({
      tool: "edit",
      input: { path, edits: [{ oldText, newText }] },
    }),
    write: (path, content) => ({ tool: "write", input: { path, content } }),
    shell: (command) => ({ tool: "bash", input: { command } }),
    mcpRead: (path) => ({ tool: "mcp__fileward__read", input: { path } }),
  },

  done: /^Successfully (replaced|wrote)/,
};
