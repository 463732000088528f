import type { Host, Launch, Setup } from "./host.ts";
import { addFile, updateFile } from "./patch.ts";

const launch = (model: string, { url, prompt, permission, outside, mcp }: Setup): Launch => ({
  args: ["run", "--title", "test", prompt],
  env: {
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    // With any plugin, OpenCode first waits for an npm install. This makes it give up at once.
    npm_config_offline: "true",
  },
  files: {
    ".config/opencode/opencode.json": {
      autoupdate: false,
      model: `scripted/${model}`,
      provider: {
        scripted: {
          npm: "@ai-sdk/openai-compatible",
          options: { baseURL: `${url}/v1`, apiKey: "dummy" },
          models: { [model]: {} },
        },
      },
      permission: {
        read: { "*protected/*": permission === "deny" ? "deny" : "allow" },
        edit: { "protected/*": permission },
        bash: { "touch *": permission },
        external_directory: { [`${outside}/*`]: "allow" },
      },
      // With nobody to ask, a question counts as refused, and that would end the run.
      experimental: { continue_loop_on_deny: true },
      mcp: mcp ? { fileward: { type: "local", command: ["fileward", "mcp"] } } : {},
    },
  },
});

export const opencode: Host = {
  name: "opencode",
  launch: (setup) => launch("scripted", setup),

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
  replaced: true,
  warning: /fileward is not guarding.*/,

  subagents: {
    named: true,
    start: (prompt) => ({
      tool: "task",
      input: { description: "A part", prompt, subagent_type: "general" },
    }),
  },
};

/** OpenAI's models get `apply_patch` in place of `edit` and `write`. */
export const opencodeWithPatches: Host = {
  ...opencode,
  variant: "with apply_patch",
  launch: (setup) => launch("gpt-5", setup),
  tools: {
    ...opencode.tools,
    edit: (...edit) => ({ tool: "apply_patch", input: { patchText: updateFile(...edit) } }),
    write: (...write) => ({ tool: "apply_patch", input: { patchText: addFile(...write) } }),
  },
  done: /^Success\. Updated the following files/,
  onlyPatches: true,
};
