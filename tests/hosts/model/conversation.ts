// One agent's exchange with the scripted model, in which the test plays the model.

import { randomUUID } from "node:crypto";
import type { Move, Request } from "./protocol.ts";

/** A host's request that has no answer yet. */
type Turn = { request: Request; answer(move: Move): void };

/** No step takes nearly so long. It turns a hang into a failure. */
const PATIENCE_MS = 120_000;

export class Conversation {
  /** The task to give to the host. The server tells conversations apart by it. */
  readonly prompt = `Carry out task ${randomUUID()}`;
  #turn = Promise.withResolvers<Turn>();
  #over = false;

  constructor() {
    // A host may exit while nobody waits for its next request.
    this.#turn.promise.catch(() => {});
  }

  /** Takes a request from the server. */
  receive(turn: Turn) {
    if (this.#over) turn.answer({ say: "Done." });
    else this.#turn.resolve(turn);
  }

  /** Fails whoever waits for a request that will not come. */
  abort(reason: Error) {
    this.#turn.reject(reason);
  }

  /** Waits until the host asks for the model's next move. */
  async request(): Promise<Request> {
    const timer = setTimeout(() => this.abort(new Error("The host went silent.")), PATIENCE_MS);
    try {
      return (await this.#turn.promise).request;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Makes a move, and does not wait for its result. */
  async play(move: Move) {
    await this.request();
    const turn = await this.#turn.promise;
    this.#turn = Promise.withResolvers();
    this.#turn.promise.catch(() => {});
    turn.answer(move);
  }

  /** Waits for all that the host shows the model after its last move. */
  async result(): Promise<string> {
    const { messages } = await this.request();
    const since = messages.findLastIndex((message) => message.role === "model") + 1;
    return messages
      .slice(since)
      .map((message) => message.text)
      .join("\n");
  }

  /** Ends the model's turn, now and whenever the host asks again. */
  async end(last: Move = { say: "Done." }) {
    await this.request();
    this.#over = true;
    await this.play(last);
  }
}
