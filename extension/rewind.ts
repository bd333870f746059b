// `/rewind` and `/diff`: seeing and taking back what the agent changed, by the user's messages.

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Choice } from "./bridge/protocol.ts";
import { textOf } from "./entries.ts";
import { ORIGIN } from "./lifecycle.ts";
import type { Session } from "./session.ts";
import { complain, plain, tell } from "./ui/text.ts";
import { listSnapshots, type Snapshot } from "./undo.ts";

const REWOUND = "pi-perm-rewound";
const LABEL_CHARACTERS = 70;

/** A message of the user's, and when it was sent. */
interface Prompt {
  id: string;
  text: string;
  time: number;
}

/** The user's messages on the current branch, newest first. */
function promptsOf(ctx: ExtensionContext): Prompt[] {
  const promptOf = (entry: SessionEntry): Prompt[] =>
    entry.type === "message" && entry.message.role === "user"
      ? [{ id: entry.id, text: textOf(entry.message), time: Date.parse(entry.timestamp) }]
      : [];
  return ctx.sessionManager.getBranch().flatMap(promptOf).reverse();
}

/** The ids of the snapshots that were begun at `time` or later. */
function since(snapshots: Snapshot[], time: number): string[] {
  return snapshots.filter((snapshot) => Date.parse(snapshot.time) >= time).map(({ id }) => String(id));
}

function labelOf({ text }: Prompt): string {
  const line = plain(text).replace(/\s+/g, " ").trim();
  return line.length > LABEL_CHARACTERS ? `${line.slice(0, LABEL_CHARACTERS)}…` : line;
}

export function offerRewind(pi: ExtensionAPI, session: Session): void {
  /** What the agent and its subagents changed, in this session and in those that it was forked from. */
  async function ownSnapshots(ctx: ExtensionContext): Promise<Snapshot[]> {
    const origins = ctx.sessionManager
      .getBranch()
      .flatMap((entry) =>
        entry.type === "custom" && entry.customType === ORIGIN ? [entry.data as { id: string }] : [],
      );
    const ids = new Set([ctx.sessionManager.getSessionId(), ...origins.map(({ id }) => id)]);
    const lists = await Promise.all([...ids].map((id) => listSnapshots(session, ctx, ["--session", id])));
    return lists.flat();
  }

  /** Previews the change and asks. Gives the binary's report if the user had it put back. */
  async function confirm(ctx: ExtensionContext, ids: string[], title: string): Promise<string | undefined> {
    const choices = [
      { id: "keep", label: "Keep the files as they are" },
      { id: "undo", label: "Put the files back", detail: "Your own edits stay." },
    ];
    const choice = await session.dialogs.diff(ctx, title, await session.run(ctx, ["diff", ...ids]), choices);
    if (choice !== "undo") return undefined;
    // An undo that was only partly possible has changed files all the same.
    return session.run(ctx, ["undo", "--spare", ...ids]).catch((error: unknown) => {
      if (error instanceof Error && error.message.startsWith("Undid")) return error.message;
      throw error;
    });
  }

  session.command("rewind", {
    description: "Put back the files that the agent changed since one of your messages",
    async handler(_typed, ctx) {
      await ctx.waitForIdle();
      const snapshots = await ownSnapshots(ctx);
      const prompts = promptsOf(ctx).filter(({ time }) => since(snapshots, time).length > 0);
      if (prompts.length === 0) {
        tell(ctx, "The agent has changed nothing in this session.");
        return;
      }
      const choiceOf = (prompt: Prompt): Choice => {
        const count = since(snapshots, prompt.time).length;
        return { id: prompt.id, label: labelOf(prompt), detail: `${count} change${count > 1 ? "s" : ""} since` };
      };
      const intro = "The files go back to how they were before that message. Newest first.";
      const id = await session.dialogs.select(ctx, "Rewind to which message?", intro, prompts.map(choiceOf));
      const prompt = prompts.find((it) => it.id === id);
      const report = prompt && (await confirm(ctx, since(snapshots, prompt.time), "Take back these changes?"));
      if (!prompt || report === undefined) return;
      const content =
        `The user has undone the changes that you made to files since their message "${labelOf(prompt)}". ` +
        `Read a file again before you edit it, and do not redo those changes unless asked.\n\n${report}`;
      pi.sendMessage({ customType: REWOUND, content, display: true }, { triggerTurn: false });
    },
  });

  session.command("diff", {
    description: "Show what the last turn changed",
    async handler(_typed, ctx) {
      const ids = since(await ownSnapshots(ctx), promptsOf(ctx)[0]?.time ?? 0);
      const diff = ids.length > 0 ? await session.run(ctx, ["diff", ...ids]) : "";
      if (diff === "") tell(ctx, "The last turn changed no file.");
      else await session.dialogs.diff(ctx, "What the last turn changed", diff, []);
    },
  });

  /** The model will not remember the changes made after `entry`, so it is not told that they were undone. */
  async function offerOnLeaving(
    ctx: ExtensionContext,
    entry: SessionEntry | undefined,
    keepsIt: boolean,
  ): Promise<void> {
    if (!ctx.hasUI || session.isSubagent) return;
    const branch = ctx.sessionManager.getBranch();
    const first = branch[branch.findIndex(({ id }) => id === entry?.id) + (keepsIt ? 1 : 0)];
    const ids = first ? since(await ownSnapshots(ctx), Date.parse(first.timestamp)) : [];
    const report = ids.length > 0 && (await confirm(ctx, ids, "Take back what the agent changed after that point?"));
    if (report) await session.dialogs.report(ctx, "Undo", report);
  }

  pi.on("session_before_fork", async ({ entryId, position }, ctx) => {
    await offerOnLeaving(ctx, ctx.sessionManager.getEntry(entryId), position === "at").catch(complain(ctx));
  });

  pi.on("session_before_tree", async ({ preparation: { commonAncestorId, targetId } }, ctx) => {
    const shared = commonAncestorId === null ? undefined : ctx.sessionManager.getEntry(commonAncestorId);
    await offerOnLeaving(
      ctx,
      shared,
      shared?.id !== targetId || shared.type !== "message" || shared.message.role !== "user",
    ).catch(complain(ctx));
  });
}
