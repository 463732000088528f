// Anthropic's messages, which Claude Code speaks.

import { type Content, type Message, type Protocol, textOf, typed } from "./protocol.ts";

type Block = { type: string; text?: string; content?: Content };
type Body = {
  messages: { role: string; content: string | Block[] }[];
  tools?: { name: string }[];
};

function fromBlock(role: string, block: Block): Message {
  if (block.type === "tool_result") return { role: "tool", text: textOf(block.content) };
  return { role: role === "assistant" ? "model" : "user", text: block.text ?? "" };
}

export const messages: Protocol<Body> = {
  path: /\/v1\/messages$/,

  parse: (body) => ({
    messages: body.messages.flatMap(({ role, content }) => {
      const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
      return blocks.map((block) => fromBlock(role, block));
    }),
    tools: (body.tools ?? []).map((tool) => tool.name),
  }),

  stream(move, id) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [block, delta, reason] =
      "say" in move
        ? [{ type: "text", text: "" }, { type: "text_delta", text: move.say }, "end_turn"]
        : [
            { type: "tool_use", id: `toolu_${id}`, name: move.tool, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(move.input) },
            "tool_use",
          ];
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted" };
    return [
      typed("message_start", { message: { ...message, content: [], usage } }),
      typed("content_block_start", { index: 0, content_block: block }),
      typed("content_block_delta", { index: 0, delta }),
      typed("content_block_stop", { index: 0 }),
      typed("message_delta", { delta: { stop_reason: reason }, usage }),
      typed("message_stop"),
    ];
  },
};
