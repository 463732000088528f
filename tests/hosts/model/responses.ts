// OpenAI's responses, which Codex speaks.

import { type Content, type Message, type Move, type Protocol, textOf, typed } from "./protocol.ts";

type Item = { type?: string; role?: string; content?: Content; output?: Content; tools?: Tool[] };
type Tool = { type: string; name?: string; tools?: Tool[] };
type Body = { input: Item[]; tools?: Tool[] };

function fromItem(item: Item): Message {
  if (item.type?.endsWith("_output")) return { role: "tool", text: textOf(item.output) };
  const own = item.role === "assistant" || item.type?.endsWith("_call");
  return { role: own ? "model" : "user", text: textOf(item.content) };
}

function toItem(move: Move, id: string): object {
  if ("say" in move) {
    const content = [{ type: "output_text", text: move.say }];
    return { type: "message", id: `msg_${id}`, role: "assistant", content };
  }
  const call = { call_id: `call_${id}`, name: move.tool, namespace: move.namespace };
  return typeof move.input === "string"
    ? { type: "custom_tool_call", ...call, input: move.input }
    : { type: "function_call", ...call, arguments: JSON.stringify(move.input) };
}

export const responses: Protocol<Body> = {
  path: /\/responses$/,

  parse: (body) => ({
    messages: body.input.map(fromItem),
    tools: [body, ...body.input]
      .flatMap(({ tools }) => tools ?? [])
      .flatMap((tool) => tool.tools ?? tool)
      .map((t) => t.name ?? t.type),
  }),

  stream: (move, id) => [
    typed("response.created", { response: { id } }),
    typed("response.output_item.done", { item: toItem(move, id) }),
    typed("response.completed", {
      response: { id, usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } },
    }),
  ],
};
