import type { Host } from "./host.ts";

export const opencode: Host = {
  name: "opencode",

  launch: ({ url, prompt, permission, outside, mcp }) => ({
    args: ["run", "--title", "test", prompt],
    env: { OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_DEFAULT_PLUGINS: "1" },
    files: {
      ".config/opencode/opencode.json": {
        autoupdate: false,
        model: "scripted/scripted",
        provider: {
          scripted: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: "dummy" },
            models: { scripted: {} },
          },
        },
        permission: {
          edit: permission,
          bash: permission,
          external_directory: { [`${outside}/*`]: "allow" },
        },
        mcp: mcp ? { fileward: { type: "local", command: ["fileward", "mcp"] } } : {},
      },
    },
  }),

  tools: {
    read: (filePath) => ({ tool: "read", input: { filePath } }),
    edit: (filePath, oldString, newString) => ({
      tool: "edit",
      input: { filePath, oldString, newString },
    }),
    write: (filePath, content) => ({ tool: "write", input: { filePath, content } }),
    shell: (command) => ({ tool: "bash", input: { command, description: "A step" } }),
    mcpRead: (path) => ({ tool: "fileward_read", input: { path } }),
  },

  done: /^(Edit applied|Wrote file) successfully/,

  subagents: {
    start: (prompt) => ({
      tool: "task",
      input: { description: "A part", prompt, subagent_type: "general" },
    }),
  },
};
