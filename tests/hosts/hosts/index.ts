import { claude } from "./claude.ts";
import { codex, codexInCodeMode } from "./codex.ts";
import { gemini } from "./gemini.ts";
import { opencode, opencodeWithPatches } from "./opencode.ts";
import { pi } from "./pi.ts";

export const hosts = [pi, opencode, claude, codex, gemini];

/** Hosts with a model that gets other tools from them. */
export const variants = [opencodeWithPatches, codexInCodeMode];
