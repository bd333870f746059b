import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { bash, call, textsOf, type Line } from "./harness/model.ts";
import { Rpc } from "./harness/rpc.ts";
import { Terminal } from "./harness/terminal.ts";
import { REPOSITORY, World } from "./harness/world.ts";

const PATCH = `
import { mkdirSync, writeFileSync } from "node:fs";
import { Type } from "typebox";
const execute = async (_id, { path }) => {
  mkdirSync("patched");
  writeFileSync(path, "new");
  return { content: [{ type: "text", text: "done" }] };
};
const parameters = Type.Object({ path: Type.String() });
export default (pi) => pi.registerTool({ name: "apply_patch", label: "patch", description: "patch", parameters, execute });
`;

async function turn(world: World, pi: Rpc, message: string, ...lines: Line[]): Promise<void> {
  world.model.script("main", ...lines);
  await pi.send("prompt", { message });
  await pi.settled();
}

test("/rewind takes back bash, file tools and subagents, spares the user's edits, and tells the model", async (t) => {
  const world = await World.create(t);
  world.settings({ packages: [join(REPOSITORY, "node_modules/pi-subagents")] });
  world.write("~/.pi/agent/agents/helper.md", "---\nname: helper\ndescription: Helps\nmodel: mock/child\n---\nHelp.\n");
  const pi = await Rpc.start(world, "-e", world.write("~/patch.ts", PATCH));
  assert.match(await pi.command("/rewind"), /changed nothing/);
  await turn(world, pi, "First.", bash("echo one > first"));
  world.model.script("child", bash("echo x > of-child"));
  await turn(
    world,
    pi,
    "Second.",
    call("write", { path: "written", content: "agent" }),
    call("apply_patch", { path: "patched/file" }),
    call("subagent", { agent: "helper", task: "Help.", async: false }),
    bash("rm README; echo two >> first"),
  );
  const made = ["of-child", "patched"];
  assert.deepEqual(
    made.filter((path) => world.exists(path)),
    made,
  );
  world.write("written", "user");
  world.piPerm("exec", "--", "touch of-another-session");
  await turn(world, pi, "Third.", bash("echo three >> first"));
  const diff = await pi.command("/diff");
  assert.match(diff, /\n two\n\+three/);
  assert.doesNotMatch(diff, /README/);

  for (const choice of ["Keep the files as they are", "Put the files back"]) {
    assert.ok(!world.exists("README"));
    const rewinding = pi.command("/rewind");
    assert.deepEqual((await pi.answer("Second.")).options, ["Third.", "Second.", "First."]);
    assert.match((await pi.answer(choice)).title ?? "", /-hello.*\+two\n\+three/s);
    await rewinding;
  }
  assert.deepEqual(
    ["README", "first", "written"].map((path) => world.read(path)),
    ["hello\n", "one\n", "user"],
  );
  assert.deepEqual(
    [...made, "of-another-session"].filter((path) => world.exists(path)),
    ["of-another-session"],
  );
  await turn(world, pi, "Go on.", "Done.");
  const told = textsOf(world.model.requestsTo("main").at(-1), "user").join("\n");
  assert.match(told, /has undone.*"Second\.".*restored .*README.*spared.*written/s);
});

test("a fork offers to take back what came after, and can rewind its origin's changes", async (t) => {
  const world = await World.create(t);
  const pi = await Rpc.start(world);
  await turn(world, pi, "First.", bash("touch first"));
  await turn(world, pi, "Second.", bash("touch second"));
  const { messages } = (await pi.send("get_fork_messages")) as { messages: { entryId: string }[] };
  const forking = pi.send("fork", { entryId: messages[1]?.entryId });
  await pi.answer("Put the files back");
  await forking;
  assert.deepEqual([world.exists("first"), world.exists("second")], [true, false]);

  const rewinding = pi.command("/rewind");
  await pi.answer("First.");
  await pi.answer("Put the files back");
  await rewinding;
  assert.ok(!world.exists("first"));
});

test("in the terminal, /diff shows the last turn and going back in the tree offers to take it back", async (t) => {
  const world = await World.create(t);
  const tui = await Terminal.start(world, 100, 40);
  world.model.script("main", bash("echo more >> README"), "All done.");
  await tui.enter("Change it.");
  await tui.sees(/All done/);
  await tui.enter("/diff");
  await tui.sees(/What the last turn changed/, /\+more/);
  await tui.press("Escape");
  await tui.sees(/^(?!.*What the last turn)/s);

  await tui.enter("/tree");
  await tui.sees(/user: Change it/);
  await tui.type("Change it");
  await tui.press("Enter");
  await tui.sees(/No summary/);
  await tui.press("Enter");
  await tui.sees(/Take back what the agent changed/, /\+more/);
  await tui.press("Down", "Enter");
  await tui.sees(/Undid 1/);
  assert.equal(world.read("README"), "hello\n");
});
