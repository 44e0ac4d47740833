// Drives an official TypeScript client: node client.ts 1|2 < SCRIPT
//
// It connects, lists the tools, makes the script's calls and prints a
// transcript. harness/official.go declares both shapes.
import { json } from "node:stream/consumers";
import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Login } from "./login.ts";

interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

interface Script {
  url: string;
  token?: string;
  user?: string;
  calls: Call[];
}

interface Session {
  revision: string | undefined;
  client: {
    listTools(): Promise<{ tools: unknown[] }>;
    callTool(call: Call): Promise<unknown>;
    close(): Promise<void>;
  };
}

const script = (await json(process.stdin)) as Script;
const url = new URL(script.url);
const identity = { name: "postern-e2e", version: "1" };
const login = new Login(script.user ?? "");
const options = script.token
  ? { requestInit: { headers: { Authorization: `Bearer ${script.token}` } } }
  : { authProvider: login };

// In both versions a first connection without a token ends in UnauthorizedError,
// once the person has been to the provider.

async function connectV1(): Promise<Session> {
  const client = new Client(identity);
  const transport = new StreamableHTTPClientTransport(url, options);
  try {
    await client.connect(transport);
    return { client, revision: transport.protocolVersion };
  } catch (error: unknown) {
    if (!(error instanceof UnauthorizedError) || login.tokens()) throw error;
    await transport.finishAuth(login.answer.get("code") ?? "");
    return connectV1();
  }
}

async function connectV2(): Promise<Session> {
  const client = new v2.Client(identity, { versionNegotiation: { mode: "auto" } });
  const transport = new v2.StreamableHTTPClientTransport(url, options);
  try {
    await client.connect(transport);
    return { client, revision: client.getNegotiatedProtocolVersion() };
  } catch (error: unknown) {
    if (!(error instanceof v2.UnauthorizedError) || login.tokens()) throw error;
    await transport.finishAuth(login.answer);
    return connectV2();
  }
}

const { client, revision } = await (process.argv[2] === "1" ? connectV1() : connectV2());
const { tools } = await client.listTools();
const results: unknown[] = [];
for (const call of script.calls) {
  results.push(await client.callTool(call));
}
await client.close();
console.log(JSON.stringify({ revision, tools, results }));
