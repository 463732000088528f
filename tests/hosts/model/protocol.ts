// What the scripted model needs from each vendor's wire format.

export type Call = {
  tool: string;
  /** A string is the input of a free-form tool. */
  input: Record<string, unknown> | string;
  /** The Responses format groups some tools. */
  namespace?: string;
  /** More calls in the same reply. Only chat completions have them here. */
  also?: Call[];
};

/** The model's answer to one request: a tool call, or the words that end its turn. */
export type Move = Call | { say: string };

export type Message = { role: "model" | "user" | "tool"; text: string };

export type Request = {
  messages: Message[];
  tools: string[] /** As the host sent it. */;
  body: unknown;
};

export type Event = { name?: string; data: object | string };

export type Protocol<Body = never> = {
  path: RegExp;
  parse(body: Body): Omit<Request, "body">;
  /** The server-sent events of a move. `id` is new for each. */
  stream(move: Move, id: string): Event[];
};

export type Content = string | { text?: string }[] | null | undefined;

export function textOf(content: Content): string {
  if (typeof content === "string") return content;
  return (content ?? []).map((part) => part.text ?? "").join("\n");
}

/** Names an event after its type, as two of the formats do. */
export function typed(type: string, fields: object = {}): Event {
  return { name: type, data: { type, ...fields } };
}
