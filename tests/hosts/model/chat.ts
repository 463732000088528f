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
    const calls = [move, ...(move.also ?? [])].map(({ tool, input }, index) => ({
      index,
      id: `call_${id}_${index}`,
      type: "function",
      function: { name: tool, arguments: JSON.stringify(input) },
    }));
    return [chunk({ delta: { role: "assistant", tool_calls: calls } }), ...end("tool_calls")];
  },
};
