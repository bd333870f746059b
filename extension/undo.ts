// `/undo-outside-writes`.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Choice } from "./bridge/protocol.ts";
import type { Session } from "./session.ts";
import { plain, tell, withTilde } from "./ui/text.ts";

export interface Snapshot {
  id: number;
  time: string;
  session: string | null;
  command: string;
  paths: string[];
}

/** The snapshots that `filter` picks, newest first. */
export async function listSnapshots(session: Session, ctx: ExtensionContext, filter: string[]): Promise<Snapshot[]> {
  const lines = (await session.run(ctx, ["undo", "--list", "--json", ...filter])).split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line) as Snapshot);
}

function choiceOf({ id, command, paths: [first = "", ...rest] }: Snapshot): Choice {
  const label = `#${id} ${withTilde(first)}${rest.length > 0 ? ` and ${rest.length} more` : ""}`;
  return {
    id: String(id),
    label: label.replaceAll("\n", " "),
    detail: plain(command).replaceAll("\n", " "),
  };
}

export function offerUndo(session: Session): void {
  async function one(ctx: ExtensionContext, snapshots: Snapshot[]): Promise<string[] | undefined> {
    const intro = "Changes outside the workspace, newest first.";
    const id = await session.dialogs.select(ctx, "Undo which change?", intro, snapshots.map(choiceOf));
    return id === undefined ? undefined : [id];
  }

  /** Other sessions may have worked on other projects, so their changes are undone only on request. */
  async function all(ctx: ExtensionContext, snapshots: Snapshot[]): Promise<string[] | undefined> {
    const id = ctx.sessionManager.getSessionId();
    const own = snapshots.filter((snapshot) => snapshot.session === id).length;
    const choices = [
      own > 0 ? { id: "own", label: `This session's ${own}` } : { id: "none", label: "None" },
      { id: "all", label: `All ${snapshots.length}` },
    ];
    const intro = `${own > 0 ? "Some" : "All"} were made outside this session.`;
    const choice =
      own === snapshots.length ? "own" : await session.dialogs.select(ctx, "Undo which changes?", intro, choices);
    if (choice === undefined || choice === "none") return undefined;
    return choice === "own" ? ["--all", "--session", id] : ["--all"];
  }

  async function argumentsFor(ctx: ExtensionContext, typed: string): Promise<string[] | undefined> {
    if (typed === "--list") return ["--list", "--outside"];
    if (!/^(all|\d*)$/.test(typed)) throw new Error("usage: /undo-outside-writes [all | --list | ID]");
    const snapshots = await listSnapshots(session, ctx, ["--outside"]);
    if (/^\d+$/.test(typed)) {
      const inside = (await listSnapshots(session, ctx, [])).some(({ id }) => String(id) === typed);
      if (!inside || snapshots.some(({ id }) => String(id) === typed)) return [typed];
      throw new Error(`snapshot ${typed} is of the workspace: use /rewind`);
    }
    if (snapshots.length > 0) return (typed === "all" ? all : one)(ctx, snapshots);
    tell(ctx, "There is nothing to undo.");
    return undefined;
  }

  session.command("undo-outside-writes", {
    description: "Undo a change outside the workspace, or all of them",
    async handler(typed, ctx) {
      const args = await argumentsFor(ctx, typed);
      if (args) await session.dialogs.report(ctx, "Undo", await session.run(ctx, ["undo", ...args]));
    },
  });
}
