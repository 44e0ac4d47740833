// Sends requests about resources and prompts through an official TypeScript
// client: node browse.ts 1|2 < SCRIPT
//
// It prints each result, or the error that the client threw. harness/browse.go
// declares the script.
import { json } from "node:stream/consumers";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { CompleteRequestParams, GetPromptRequestParams } from "@modelcontextprotocol/sdk/types.js";

type Request =
  | { method: "resources/list" | "resources/templates/list" | "prompts/list" }
  | { method: "resources/read"; params: { uri: string } }
  | { method: "prompts/get"; params: GetPromptRequestParams }
  | { method: "completion/complete"; params: CompleteRequestParams };

const script = (await json(process.stdin)) as { url: string; token: string; requests: Request[] };
const url = new URL(script.url);
const identity = { name: "postern-e2e", version: "1" };
const options = { requestInit: { headers: { Authorization: `Bearer ${script.token}` } } };

async function connect(): Promise<{ client: Client | v2.Client; revision: string | undefined }> {
  if (process.argv[2] === "1") {
    const client = new Client(identity);
    const transport = new StreamableHTTPClientTransport(url, options);
    await client.connect(transport);
    return { client, revision: transport.protocolVersion };
  }
  const client = new v2.Client(identity, { versionNegotiation: { mode: "auto" } });
  await client.connect(new v2.StreamableHTTPClientTransport(url, options));
  return { client, revision: client.getNegotiatedProtocolVersion() };
}

function send(client: Client | v2.Client, request: Request): Promise<unknown> {
  switch (request.method) {
    case "resources/list":
      return client.listResources();
    case "resources/templates/list":
      return client.listResourceTemplates();
    case "prompts/list":
      return client.listPrompts();
    case "resources/read":
      return client.readResource(request.params);
    case "prompts/get":
      return client.getPrompt(request.params);
    case "completion/complete":
      return client.complete(request.params);
  }
}

const { client, revision } = await connect();
const results: unknown[] = [];
for (const request of script.requests) {
  results.push(await send(client, request).catch(({ code, message }: Error & { code?: number }) => ({ error: { code, message } })));
}
await client.close();
console.log(JSON.stringify({ revision, results }));
