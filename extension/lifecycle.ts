// Opening the session when Pi starts, reloads, resumes or forks it.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { lastEntry } from "./entries.ts";
import { parentSession } from "./gate/subagents.ts";
import type { Session } from "./session.ts";
import { complain, tell } from "./ui/text.ts";

export const MODE_FLAG = "permission-mode";

/** Holds the session's id. A fork copies it, and so knows where it came from. */
export const ORIGIN = "pi-perm-session";

/** Holds a {@link Handover}. It counts only in a session that has just been made, and so has no file yet. */
export const HANDOVER = "pi-perm-handover";

/** What a session passes to the one that carries out its plan. */
export interface Handover {
  mode: string;
  model: [provider: string, id: string] | undefined;
  level: ReturnType<ExtensionAPI["getThinkingLevel"]>;
}

export function followLifecycle(pi: ExtensionAPI, session: Session): void {
  pi.registerFlag(MODE_FLAG, {
    type: "string",
    description: "Start in a permission mode: standard, ask, acceptEdits, plan, auto, bypassPermissions or readOnly",
  });

  pi.on("session_start", async (event, ctx) => {
    const id = ctx.sessionManager.getSessionId();
    const origin = (lastEntry(ctx, ORIGIN) as { id?: string } | undefined)?.id;
    const flag = pi.getFlag(MODE_FLAG) as string | undefined;
    const handover = event.reason === "new" ? (lastEntry(ctx, HANDOVER) as Handover | undefined) : undefined;
    session.opening = {
      initial: flag,
      mode: event.reason === "startup" ? flag : handover?.mode,
      forkOf: origin === id ? undefined : origin,
      parent: parentSession(ctx),
    };
    if (origin !== id) pi.appendEntry(ORIGIN, { id });
    await session.refresh(ctx).catch(complain(ctx, "Tool calls are blocked until this is fixed."));
    if (!handover) return;
    const model = handover.model && ctx.modelRegistry.find(...handover.model);
    if (model) await pi.setModel(model);
    pi.setThinkingLevel(handover.level);
  });

  session.onMode((ctx, { notices }, previous) => {
    if (!previous && !session.isSubagent && notices.length > 0) tell(ctx, `pi-perm: ${notices.join("\n")}`, "warning");
  });

  pi.on("session_shutdown", () => {
    session.close();
  });
}
