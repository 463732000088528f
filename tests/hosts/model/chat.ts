// OpenAI's chat completions, which pi and OpenCode speak here.

import { type Content, type Message, type Protocol, textOf } from "./protocol.ts";

type Body = {
  messages: { role: string; content: Content }[];
  tools?: { function: { name: string } }[];
};

const roles: Record<string, Message["role"]> = { assistant: "model", tool: "tool" };

export const chat: Protocol<Body> = {
  path: /\/chat\/completions$/,

  parse: (body) => ({
    messages: body.messages.map(({ role, content }) => ({
      role: roles[role] ?? "user",
      text: textOf(content),
    })),
    tools: (body.tools ?? []).map((tool) => tool.function.name),
  }),

  stream(move, id) {
    const chunk = (choice: object) => ({
      data: { id, object: "chat.completion.chunk", choices: [{ index: 0, ...choice }] },
    });
    const end = (reason: string) => [
      chunk({ delta: {}, finish_reason: reason }),
      { data: "[DONE]" },
    ];
    if ("say" in move) {
      return [chunk({ delta: { role: "assistant", content: move.say } }), ...end("stop")];
    }
    const called = { name: move.tool, arguments: JSON.stringify(move.input) };
    const call = { index: 0, id: `call_${id}`, type: "function", function: called };
    return [chunk({ delta: { role: "assistant", tool_calls: [call] } }), ...end("tool_calls")];
  },
};
