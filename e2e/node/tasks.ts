// Follows tasks with the official TypeScript client's extension for them: node tasks.ts < SCRIPT
//
// Only version 2 has the extension. harness/tasks.go declares the script and what is printed.
import { json } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import type { Call } from "./session.ts";

const script = (await json(process.stdin)) as { url: string; calls: { call: Call; cancel: boolean }[] };
const tasks = new TasksClientExtension();
const client = new Client({ name: "postern-e2e", version: "1" }, { versionNegotiation: { mode: "auto" }, extensions: [tasks] });
await client.connect(new StreamableHTTPClientTransport(new URL(script.url)));

const followed: unknown[] = [];
for (const { call, cancel } of script.calls) {
  const outcome = await tasks.callTool(call);
  if (outcome.kind === "result") {
    followed.push({ result: outcome.result });
    continue;
  }
  if (cancel) await tasks.cancel(outcome.task.taskId);
  const statuses = new Set<string>();
  const last = await tasks.waitFor(outcome.task.taskId, { pollIntervalMs: 50, onUpdate: ({ status }) => void statuses.add(status) });
  followed.push({ statuses: [...statuses], result: last.status === "completed" ? last.result : undefined });
}
await client.close();
console.log(JSON.stringify(followed));
