// Calling the judge with Pi's own credentials. The binary writes the prompt and reads the reply.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Consultation, JudgeReply, Turn } from "../bridge/protocol.ts";
import { textOf } from "../entries.ts";
import { findModel } from "../profiles/choice.ts";
import { messageOf } from "../ui/text.ts";

/** The user's messages and the tool calls so far. A subagent's "user" is a model, whose word does not count. */
export function turnsOf(ctx: ExtensionContext, isSubagent: boolean): Turn[] {
  return ctx.sessionManager.getBranch().flatMap((entry): Turn[] => {
    if (entry.type !== "message") return [];
    const { message } = entry;
    if (message.role === "user") return isSubagent ? [] : [{ type: "user", text: textOf(message) }];
    if (message.role !== "assistant") return [];
    const calls = message.content.filter((block) => block.type === "toolCall");
    return calls.map((call) => ({ type: "tool_call", tool: call.name, input: call.arguments }));
  });
}

export async function consult(pi: ExtensionAPI, ctx: ExtensionContext, asked: Consultation): Promise<JudgeReply> {
  const model = asked.model === null ? (ctx.model as Model<Api> | undefined) : findModel(ctx, asked.model);
  if (!model) return { error: `Pi has no model ${asked.model ?? "selected"}` };
  const timeout = AbortSignal.timeout(asked.timeoutMs);
  const signal = ctx.signal ? AbortSignal.any([timeout, ctx.signal]) : timeout;
  try {
    const messages = [{ role: "user" as const, content: asked.prompt, timestamp: Date.now() }];
    const reply = await ctx.modelRegistry
      .streamSimple(model, { systemPrompt: asked.system, messages }, { signal })
      .result();
    pi.appendUsage({ kind: "judge", provider: reply.provider, model: reply.model, usage: reply.usage });
    const { input, cacheRead, cacheWrite } = reply.usage;
    if (reply.stopReason === "stop") return { text: textOf(reply), tokens: input + cacheRead + cacheWrite };
    return { error: timeout.aborted ? "it timed out" : (reply.errorMessage ?? `it ended with "${reply.stopReason}"`) };
  } catch (error) {
    return { error: messageOf(error) };
  }
}
