// What the tests of both plugins share.

import type { Request } from "./model/protocol.ts";

/** A PNG of one pixel. */
export const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC",
  "base64",
);

/** The tools' descriptions and schemas, as the model gets them. */
export function sentTools(request: Request): { function: { name: string } }[] {
  return (request.body as { tools: { function: { name: string } }[] }).tools;
}

/** Whether HOSTS leaves this host out. */
export function isLeftOut(name: string): boolean {
  return process.env.HOSTS?.split(",").includes(name) === false;
}
