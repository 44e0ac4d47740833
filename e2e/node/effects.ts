// A backend that logs each effect and never deduplicates: an HTTP API under /api,
// and a server on the official SDK at /mcp.
//   node effects.ts PORT FOLDER
// The file FOLDER/how says how it behaves, and FOLDER/effects gets a line for each effect.
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, type CallToolResult, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [port, folder] = process.argv.slice(2);
const how = (): string => readFileSync(join(folder, "how"), "utf8");

async function hold(item: unknown): Promise<void> {
  if (how() === "hold") console.log(`holding ${item}`);
  while (how() === "hold") await sleep(10);
}

// record returns how the effect went.
async function record(item: unknown): Promise<string> {
  const asked = how();
  if (asked !== "refuse") appendFileSync(join(folder, "effects"), `${item}\n`);
  await hold(item);
  return asked;
}

const server = new Server({ name: "effects", version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: [
    { name: "how", inputSchema: { type: "object" as const }, annotations: { readOnlyHint: true } },
    { name: "record", inputSchema: { type: "object" as const } },
  ],
}));
server.setRequestHandler(CallToolRequestSchema, async ({ params }): Promise<CallToolResult> => {
  if (params.name === "how") return { content: [], structuredContent: { how: how() } };
  switch (await record(params.arguments?.item)) {
    case "refuse":
      return { content: [{ type: "text", text: "refused" }], isError: true };
    case "garble":
      return { content: "not a list" } as unknown as CallToolResult;
    default:
      return { content: [], structuredContent: { reply: "1" } };
  }
});

let session: StreamableHTTPServerTransport | undefined;

createServer(async (request, response): Promise<void> => {
  const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
  const body = (request.method === "POST" ? await json(request) : {}) as { method?: string; item?: string };
  if (pathname === "/mcp") {
    // It has one client at a time.
    if (body.method === "initialize" || !session) {
      await server.close();
      session = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, enableJsonResponse: true });
      await server.connect(session);
    }
    await session.handleRequest(request, response, body);
  } else if (pathname === "/api/record") {
    const went = await record(body.item);
    response.writeHead(went === "refuse" ? 409 : 200).end(went === "garble" ? "<html>" : '{"reply":"1"}');
  } else {
    if (pathname === "/api/hold") await hold(searchParams.get("item"));
    response.end(JSON.stringify({ how: how() }));
  }
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
