// pi-perm for Pi. The binary makes every decision; this extension asks it and draws the answer.
//
// Nothing here may throw while loading: on /reload, Pi drops such an extension and carries on
// with no gate.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { showFooter } from "./footer/footer.ts";
import { showWorkingLine } from "./footer/working.ts";
import { keepShellUnwrapped } from "./gate/shell.ts";
import { gateToolCalls } from "./gate/gate.ts";
import { openPiReading } from "./gate/reading.ts";
import { reviewer } from "./gate/review.ts";
import { offerRequestPermission } from "./gate/request-permission.ts";
import { superviseSubagents } from "./gate/subagents.ts";
import { followLifecycle } from "./lifecycle.ts";
import { briefModel } from "./modes/briefing.ts";
import { offerModeSwitching } from "./modes/switching.ts";
import { trackProgress } from "./plan/progress.ts";
import { offerPlanning } from "./plan/tools.ts";
import { followProfiles } from "./profiles/switching.ts";
import { offerReports } from "./reports.ts";
import { offerRewind } from "./rewind.ts";
import { Session } from "./session.ts";
import { confineFileTools } from "./tools/register.ts";
import { offerUndo } from "./undo.ts";

export default function piPerm(pi: ExtensionAPI): void {
  const session = new Session(pi);
  // Handlers run in this order, and the rest count on an opened session.
  followLifecycle(pi, session);
  const { review, alone } = reviewer(pi, session);
  gateToolCalls(pi, review, confineFileTools(pi, session, alone));
  keepShellUnwrapped(pi);
  openPiReading(pi, session);
  offerRequestPermission(pi, session, review);
  superviseSubagents(pi, session);
  offerModeSwitching(pi, session);
  briefModel(pi, session);
  offerReports(session);
  offerUndo(session);
  offerRewind(pi, session);
  offerPlanning(pi, session, trackProgress(pi, session));
  showFooter(session, followProfiles(pi, session));
  showWorkingLine(pi, session);
}
