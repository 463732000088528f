// Google's generateContent, which Gemini CLI speaks.

import type { Message, Protocol } from "./protocol.ts";

type Part = { text?: string; functionResponse?: { response: Record<string, unknown> } };
type Body = {
  contents: { role: string; parts: Part[] }[];
  tools?: { functionDeclarations?: { name: string }[] }[];
};

function fromPart(role: string, { text, functionResponse }: Part): Message {
  if (!functionResponse) return { role: role === "model" ? "model" : "user", text: text ?? "" };
  const values = Object.values(functionResponse.response);
  const texts = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
  return { role: "tool", text: texts.join("\n") };
}

export const gemini: Protocol<Body> = {
  path: /:streamGenerateContent$/,

  parse: (body) => ({
    messages: body.contents.flatMap(({ role, parts }) => parts.map((p) => fromPart(role, p))),
    tools: (body.tools ?? []).flatMap((t) => t.functionDeclarations ?? []).map((t) => t.name),
  }),

  stream(move) {
    const part =
      "say" in move ? { text: move.say } : { functionCall: { name: move.tool, args: move.input } };
    const candidate = { content: { role: "model", parts: [part] }, finishReason: "STOP" };
    const usageMetadata = { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 };
    return [{ data: { candidates: [candidate], usageMetadata } }];
  },
};
