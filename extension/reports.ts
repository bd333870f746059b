// Slash commands that show what one of the binary's own commands prints.

import type { Session } from "./session.ts";

interface Report {
  title: string;
  description: string;
  /** The binary's arguments, for each argument that the slash command takes. */
  forms: Record<string, string[]>;
}

const REPORTS: Record<string, Report> = {
  perm: {
    title: "pi-perm",
    description: "Show the mode, profiles, roots, judge, grants and sandbox",
    forms: { "": ["status"] },
  },
  "perm-grants": {
    title: "Grants",
    description: "List the grants in force, or clear them",
    forms: { "": ["grants"], clear: ["grants", "clear"] },
  },
  "perm-log": { title: "Decisions", description: "Show recent permission decisions", forms: { "": ["log"] } },
  permissions: { title: "Rules", description: "Show the rules, and where each comes from", forms: { "": ["rules"] } },
  "outside-writes": {
    title: "Changes outside the workspace",
    description: "List changes outside the workspace that can be undone",
    forms: { "": ["undo", "--list", "--outside"] },
  },
};

export function offerReports(session: Session): void {
  for (const [name, { title, description, forms }] of Object.entries(REPORTS)) {
    session.command(name, {
      description,
      async handler(typed, ctx) {
        const args = Object.hasOwn(forms, typed) ? forms[typed] : undefined;
        if (!args)
          throw new Error(
            `usage: ${Object.keys(forms)
              .map((form) => `/${name} ${form}`.trim())
              .join(" or ")}`,
          );
        await session.dialogs.report(ctx, title, await session.run(ctx, args));
      },
    });
  }
}
