// An agent or sub-agent in a real host. Each method is one move of its model.

import assert from "node:assert/strict";
import type { Host } from "./hosts/host.ts";
import type { Conversation } from "./model/conversation.ts";
import type { Call } from "./model/protocol.ts";
import type { Model } from "./model/server.ts";
import type { Project } from "./project.ts";

/** Each call returns all that the host then shows the model. Paths start at the project. */
export class Agent {
  readonly host: Host;
  readonly project: Project;
  readonly conversation: Conversation;
  readonly #model: Model;

  constructor(host: Host, project: Project, model: Model) {
    this.host = host;
    this.project = project;
    this.conversation = model.open();
    this.#model = model;
  }

  async call(call: Call): Promise<string> {
    await this.conversation.play(call);
    return this.conversation.result();
  }

  read(name: string): Promise<string> {
    return this.call(this.host.tools.read(this.project.path(name)));
  }

  edit(name: string, line: string, replacement: string): Promise<string> {
    return this.call(this.host.tools.edit(this.project.path(name), line, replacement));
  }

  write(name: string, content: string): Promise<string> {
    return this.call(this.host.tools.write(this.project.path(name), content));
  }

  shell(command: string): Promise<string> {
    return this.call(this.host.tools.shell(command));
  }

  /** Starts a sub-agent, plays its part, and comes back to this agent. */
  async delegate(work: (subagent: Agent) => Promise<void>) {
    assert.ok(this.host.subagents);
    const subagent = new Agent(this.host, this.project, this.#model);
    await this.conversation.play(this.host.subagents.start(subagent.conversation.prompt));
    try {
      await work(subagent);
    } finally {
      await subagent.conversation.end(this.host.subagents.finish);
      await this.conversation.request();
    }
  }
}
