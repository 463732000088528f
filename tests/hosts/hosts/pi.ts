import type { Host, Permission } from "./host.ts";

/** pi has no permissions of its own. Its users add them with an extension such as this. */
const gate = (permission: Permission) => `
export default (pi) => pi.on("tool_call", async ({ input }, ctx) => {
  if (!/\\/protected\\/|^touch /.test(input.path ?? input.command)) return;
  if (${permission === "ask"} && (await ctx.ui.confirm("Allow this call?", ""))) return;
  return { block: true, reason: "The user did not allow this." };
});
`;

export const pi: Host = {
  name: "pi",

  launch: ({ url, prompt, permission, mcp }) => ({
    args: ["--print", "--approve", "--provider", "scripted", "--model", "scripted", prompt],
    env: { PI_OFFLINE: "1" },
    files: {
      ...(permission !== "allow" && { ".pi/agent/extensions/gate.ts": gate(permission) }),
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
  mcpBytes: 20_000,
  replaced: true,
  warning: /fileward is not guarding.*/,
};
