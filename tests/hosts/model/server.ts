// The scripted model: a server on loopback that holds each request until the test answers it.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { chat } from "./chat.ts";
import { Conversation } from "./conversation.ts";
import { gemini } from "./gemini.ts";
import { messages } from "./messages.ts";
import type { Move, Protocol, Request } from "./protocol.ts";
import { responses } from "./responses.ts";

const protocols: Protocol[] = [chat, messages, responses, gemini];

export class Model {
  readonly #conversations: Conversation[] = [];
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error) => response.destroy(error));
  });

  static async start(): Promise<Model> {
    const model = new Model();
    // On a loaded machine, closing an idle connection could cross with the host's next request.
    model.#server.keepAliveTimeout = 0;
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  open(): Conversation {
    const conversation = new Conversation();
    this.#conversations.push(conversation);
    return conversation;
  }

  stop(reason: Error) {
    for (const conversation of this.#conversations) conversation.abort(reason);
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse) {
    const { pathname } = new URL(incoming.url ?? "/", "http://127.0.0.1");
    const protocol = protocols.find(({ path }) => path.test(pathname));
    if (!protocol) return void response.writeHead(404).end();

    const body = await json(incoming);
    const request = { ...protocol.parse(body as never), body };
    const answer = (move: Move) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (const { name, data } of protocol.stream(move, randomBytes(12).toString("hex"))) {
        if (name) response.write(`event: ${name}\n`);
        response.write(`data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`);
      }
      response.end();
    };
    // A request with no tools is the host's own, such as one for a title.
    const conversation = request.tools.length > 0 ? this.#find(request) : undefined;
    if (conversation) conversation.receive({ request, answer });
    else answer({ say: "Nothing to add." });
  }

  /** A sub-agent may inherit its parent's prompt, so the newest conversation comes first. */
  #find({ messages }: Request): Conversation | undefined {
    const said = messages.filter((message) => message.role === "user");
    return this.#conversations.findLast(({ prompt }) => said.some((m) => m.text.includes(prompt)));
  }
}
