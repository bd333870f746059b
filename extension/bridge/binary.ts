// Finding the pi-perm binary, and running it.

import { execFile } from "node:child_process";
import { accessSync, constants, existsSync, readFileSync, statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/** The file with which Pi loads this extension. */
export const ENTRY = fileURLToPath(new URL("../index.ts", import.meta.url));

/** Where `pi-perm install pi` records which binary it was. */
const RECORD = fileURLToPath(new URL("../binary.path", import.meta.url));

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The first of `names` in one of `folders`. Relative folders, which mean the workspace, do not count. */
export function findProgram(names: string[], folders: string[]): string | undefined {
  return folders
    .filter((folder) => isAbsolute(folder))
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find(isProgram);
}

export function pathFolders(): string[] {
  return (process.env.PATH ?? "").split(delimiter);
}

let chosen: string | undefined;

/** The binary that installed the extension, else the one on PATH. Once found, it is never exchanged for another. */
export function binary(): string {
  chosen ??= existsSync(RECORD) ? readFileSync(RECORD, "utf8") : findProgram(["pi-perm"], pathFolders());
  if (chosen === undefined) throw new Error("the pi-perm binary is not on PATH. Install it, then try again");
  if (!isProgram(chosen)) {
    throw new Error(`the pi-perm binary is missing from ${chosen}. Run \`pi-perm install pi\`, then restart Pi`);
  }
  return chosen;
}

/** What one of the binary's own commands prints. Rejects with its message if it fails. */
export async function runBinary(args: string[], cwd: string, env: Record<string, string>): Promise<string> {
  // A command may have removed the session's folder, and undo must still run.
  while (!existsSync(cwd)) cwd = dirname(cwd);
  const running = promisify(execFile)(binary(), args, { cwd, env: { ...process.env, ...env }, maxBuffer: Infinity });
  running.child.stdin?.end();
  try {
    const { stdout, stderr } = await running;
    return (stdout + stderr).trimEnd();
  } catch (error) {
    const { stdout = "", stderr = "", message } = error as Error & { stdout?: string; stderr?: string };
    throw new Error((stdout + stderr).trim() || message, { cause: error });
  }
}
