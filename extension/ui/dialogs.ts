// Putting questions to the user, one at a time, in the TUI or over RPC.

import type { ExtensionContext, Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Choice, Dialog, Reply } from "../bridge/protocol.ts";
import { Panel, type PanelContent } from "./panel.ts";
import { plain, tell } from "./text.ts";

export interface Question extends PanelContent {
  /** The whole question as plain text, for a client that has only a selector. */
  text: string;
}

/** The pause after which keys are taken as meant for a dialog that interrupted typing. */
const TYPING_PAUSE_MS = 600;

/** How many lines of a diff are shown. */
const MOST_DIFF_LINES = 2000;

function toneOfDiff(line: string): ThemeColor {
  if (/^(diff --git|#)/.test(line)) return "accent";
  if (/^(@@|--- |\+\+\+ )/.test(line)) return "muted";
  return line.startsWith("+") ? "toolDiffAdded" : line.startsWith("-") ? "toolDiffRemoved" : "text";
}

/** Wraps `text`, and indents what it carries over by `indent`. */
function hang(text: string, width: number, indent = 2): string[] {
  if (visibleWidth(text) <= width) return [text];
  const lead = /^[ -~]*/.exec(text.slice(0, indent))?.[0] ?? "";
  const lines = wrapTextWithAnsi(text.slice(lead.length), Math.max(1, width - indent));
  return lines.map((line, index) => (index > 0 ? " ".repeat(indent) : lead) + line);
}

/** Fits a command's output. A table that is too wide becomes a list; other lines wrap under their second column. */
function fit(lines: string[], width: number): string[] {
  const isTable = /^[A-Z ]+$/.test(lines[0] ?? "");
  if (isTable && lines.some((line) => visibleWidth(line) > width)) {
    return lines.flatMap((row) => hang(row.replace(/ {2,}/g, " · "), width));
  }
  return lines.flatMap((line) => hang(line, width, /^\w{0,12} {2,12}/.exec(line)?.[0].length));
}

async function inTerminal(ctx: ExtensionContext, question: Question, signal?: AbortSignal): Promise<Reply | undefined> {
  let dismiss = (): void => undefined;
  const onAbort = (): void => {
    dismiss();
  };
  // The Enter that was about to send a half-typed prompt must not approve anything.
  let typingUntil = ctx.ui.getEditorText() === "" ? 0 : Date.now() + TYPING_PAUSE_MS;
  const stopListening = ctx.ui.onTerminalInput(() => {
    if (Date.now() >= typingUntil) return undefined;
    typingUntil = Date.now() + TYPING_PAUSE_MS;
    return { consume: true };
  });
  signal?.addEventListener("abort", onAbort);
  try {
    return await ctx.ui.custom<Reply | undefined>(
      (tui, theme, _keybindings, done) => {
        dismiss = () => {
          done(undefined);
        };
        return new Panel(tui, theme, question, done);
      },
      {
        overlay: true,
        overlayOptions: { anchor: question.centred ? "center" : "bottom-center", width: "100%" },
        blocked: { kind: "question", message: question.title },
      },
    );
  } finally {
    signal?.removeEventListener("abort", onAbort);
    stopListening();
  }
}

async function overRpc(ctx: ExtensionContext, question: Question, signal?: AbortSignal): Promise<Reply | undefined> {
  const options = signal ? { signal } : {};
  const labels = question.choices.map((choice) => choice.label);
  const label = await ctx.ui.select(question.text, labels, options);
  const choice = question.choices.find((it) => it.label === label);
  if (!choice?.takesReason) return choice && { choice: choice.id };
  return { choice: choice.id, reason: (await ctx.ui.input("Reason (optional)", "", options)) ?? "" };
}

export class Dialogs {
  private queue: Promise<unknown> = Promise.resolve();

  /** Resolves to nothing when the user dismisses the question, or `signal` withdraws it. */
  ask(ctx: ExtensionContext, question: Question, signal: AbortSignal | undefined): Promise<Reply | undefined> {
    const show = ctx.mode === "tui" ? inTerminal : overRpc;
    const reply = this.queue.then(() => (signal?.aborted ? undefined : show(ctx, question, signal)));
    this.queue = reply.catch(() => undefined);
    return reply;
  }

  /** Asks for a permission. Dismissing the dialog denies it. */
  async permission(ctx: ExtensionContext, dialog: Dialog, signal: AbortSignal | undefined): Promise<Reply> {
    const { title, subject, diff, reasons, rules, choices } = dialog;
    const saves = rules.length > 0 ? [`"Always" saves ${rules.join(", ")}`] : [];
    const toneOf = (line: string): ThemeColor =>
      diff && line.startsWith("+") ? "toolDiffAdded" : diff && line.startsWith("-") ? "toolDiffRemoved" : "text";
    const painted = (lines: string[], width: number, theme: Theme, tone?: ThemeColor): string[] =>
      lines.flatMap((line) => hang(line, width).map((part) => theme.fg(tone ?? toneOf(line), part)));
    const question: Question = {
      title,
      text: [title, "", ...subject, "", ...reasons, ...saves].join("\n"),
      body: (width, theme) => painted(subject, width, theme),
      summary: (width, theme) => [
        ...painted(reasons, width, theme, "warning"),
        ...painted(saves, width, theme, "muted"),
      ],
      choices,
      hints: ["↑↓ or digit choose", "Enter confirm", "Esc deny"],
    };
    return (await this.ask(ctx, question, signal)) ?? { choice: "deny" };
  }

  /** Offers `choices`, starting at the `current` one, and gives the id of the one picked. */
  async select(
    ctx: ExtensionContext,
    title: string,
    intro: string,
    choices: Choice[],
    current?: string,
  ): Promise<string | undefined> {
    if (!ctx.hasUI) {
      tell(ctx, `${intro} Choose from: ${choices.map(({ label }) => label).join(", ")}`);
      return undefined;
    }
    const question: Question = {
      title,
      text: `${title}\n\n${intro}`,
      body: (width) => wrapTextWithAnsi(intro, width),
      choices,
      current,
      hints: ["↑↓ or digit choose", "Enter confirm", "Esc cancel"],
    };
    return (await this.ask(ctx, question, ctx.signal))?.choice;
  }

  /** Shows a unified diff, and gives the id of the choice that was picked, if there are any. */
  async diff(ctx: ExtensionContext, title: string, diff: string, choices: Choice[]): Promise<string | undefined> {
    const lines = plain(diff).split("\n");
    const more = lines.splice(MOST_DIFF_LINES).length;
    if (more > 0) lines.push(`# and ${more} more lines, which \`pi-perm diff\` shows`);
    const text = [title, "", ...lines].join("\n");
    if (!ctx.hasUI || (ctx.mode !== "tui" && choices.length === 0)) {
      tell(ctx, text);
      return undefined;
    }
    const body = (width: number, theme: Theme): string[] =>
      lines.flatMap((line) => hang(line, width, 1).map((part) => theme.fg(toneOfDiff(line), part)));
    const hints =
      choices.length > 0 ? ["↑↓ or digit choose", "Enter confirm", "Esc cancel"] : ["↑↓ scroll", "Esc close"];
    return (await this.ask(ctx, { title, text, body, choices, hints }, undefined))?.choice;
  }

  /** Shows a command's output. */
  async report(ctx: ExtensionContext, title: string, text: string): Promise<void> {
    if (ctx.mode !== "tui") {
      tell(ctx, text);
      return;
    }
    const lines = plain(text).split("\n");
    const body = (width: number): string[] => fit(lines, width);
    await this.ask(ctx, { title, text, body, choices: [], hints: ["↑↓ scroll", "Esc close"] }, undefined);
  }
}
