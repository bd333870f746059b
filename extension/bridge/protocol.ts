// What the extension and `pi-perm pi bridge` say to each other: one JSON line each way.

/** The release that this extension belongs to. It works with that binary and no other. */
export const VERSION = "0.1.0";

export interface Mode {
  name: string;
  aliases: string[];
  description: string;
  /** How the footer names it. */
  label: string;
  colour: "muted" | "accent" | "success" | "warning" | "error" | "mdLink" | "customMessageLabel";
}

export interface SessionView {
  mode: Mode;
  modes: Mode[];
  /** Where Shift+Tab leads. */
  next: string;
  /** What the model is told about the mode. */
  briefing: string;
  planFile: string;
  /** The mode to return to when planning ends with no plan. */
  previous: string;
  footer: boolean;
  /** File tools that another extension may keep. */
  leaveTools: string[];
  /** The profile of each zone in this mode, and the profiles to choose from. */
  zones: [zone: string, profile: string][];
  profiles: string[];
  /** What the user should know about the config. */
  notices: string[];
  /** The variables under which the binary's own commands see this session. */
  env: Record<string, string>;
}

export interface Call {
  tool: string;
  input: unknown;
  /** Whether this is a file tool that will do its work through the binary. */
  confined?: boolean;
}

/** The user's settings for Pi's shell. */
export interface Shell {
  path: string | undefined;
  hasPrefix: boolean;
}

export interface Choice {
  id: string;
  label: string;
  detail?: string;
  takesReason?: boolean;
}

/** A question for the user. Its text is safe to print. */
export interface Dialog {
  title: string;
  subject: string[];
  /** Whether lines of the subject that start with `+` or `-` are a change to a file. */
  diff: boolean;
  reasons: string[];
  /** What "always" would save. */
  rules: string[];
  choices: Choice[];
}

export interface Reply {
  choice: string;
  reason?: string;
}

/** The gate's leave for a file tool's call. It goes to `pi-perm pi run` as it came. */
export type Pass = Record<string, unknown>;

/** What becomes of a call. */
export type Ending = (
  | { step: "allow" }
  // A file tool that does its own I/O. No command changes a file until `resume`.
  | { step: "alone" }
  | { step: "run"; command: string }
  | { step: "launch"; pass: Pass }
  | { step: "tell"; message: string }
  | { step: "block"; reason: string }
) & {
  /** What the judge made of it. */
  note: string | null;
  /** The mode that the user chose along with the answer. */
  switchTo: string | null;
  abort: boolean;
};

/** What to ask the judge. */
export interface Consultation {
  model: string | null;
  system: string;
  prompt: string;
  timeoutMs: number;
}

/** What the binary may need done before it can decide. It gets `{turns}`, a {@link JudgeReply} or a {@link Reply}. */
export type Errand = { step: "transcript" } | ({ step: "consult" } & Consultation) | { step: "ask"; dialog: Dialog };

export type Turn = { type: "user"; text: string } | { type: "tool_call"; tool: string; input: unknown };

/** `tokens` is how much of the prompt the provider says that it read. */
export type JudgeReply = { text: string; tokens: number } | { error: string };

/** A subagent's question. One with no dialog has been withdrawn. */
export interface Forwarded {
  id: string;
  dialog?: Dialog;
}

export interface Opening {
  /** The mode for a session that has none yet. */
  initial?: string | undefined;
  /** The mode that the user has chosen now. */
  mode?: string | undefined;
  forkOf?: string | undefined;
  /** The session that started this one as a subagent. */
  parent?: string | undefined;
}

/** Each operation's arguments and answer. */
export interface Operations {
  open: [Opening, SessionView];
  gate: [{ call: Call; shell: Shell }, Ending | Errand];
  settle: [object, null];
  resume: [object, null];
  reading: [{ paths: string[]; output: boolean }, null];
  inbox: [object, Forwarded[]];
  answer: [{ id: string; reply: Reply }, { abort: boolean }];
}

/** Who is asking. */
export interface Caller {
  id: string;
  cwd: string;
  /** Whether there is a user to ask. */
  attended: boolean;
}
