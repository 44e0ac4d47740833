// A server on the official SDK, as teams deploy one: at /mcp/, behind a redirect from
// /mcp and a balancer whose two nodes each know only their own sessions.
//   node upstream.ts PORT
// POST /restart?status=N ends every session. Those are then answered with N and a JSON-RPC error.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, type CallToolResult, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const halfAnEmoji = "cut 😀".slice(0, -1);

async function call(name: string, n: number, signal: AbortSignal): Promise<CallToolResult> {
  switch (name) {
    case "items":
      return { content: Array.from({ length: n }, (_, id) => ({ type: "text", text: JSON.stringify({ id }) })) };
    case "report":
      return {
        content: [
          { type: "text", text: "Ready." },
          { type: "resource_link", uri: "docs://report", name: "Report" },
          { type: "image", mimeType: "image/png", data: "AA==" },
        ],
        structuredContent: {},
      };
    case "slow":
      await once(signal, "abort");
      console.log("cancelled");
      return { content: [] };
    default:
      console.log(`effect ${n};`);
      return { content: [], structuredContent: { note: halfAnEmoji } };
  }
}

async function open(sessions: Map<string, StreamableHTTPServerTransport>): Promise<StreamableHTTPServerTransport> {
  const server = new Server({ name: "upstream", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    nextCursor: "again",
    tools: ["items", "report", "slow", "record"].map((name) => ({
      name,
      description: halfAnEmoji,
      inputSchema: { type: "object" as const, properties: { n: { type: "number", minimum: -Number.MIN_VALUE } } },
      annotations: { readOnlyHint: name !== "record" },
    })),
  }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal }) => call(params.name, Number(params.arguments?.n), signal));
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id: string): void => void sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const nodes = [new Map<string, StreamableHTTPServerTransport>(), new Map<string, StreamableHTTPServerTransport>()];
let turn = 0;
let refusal = 404;

createServer(async (request, response): Promise<void> => {
  const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
  if (pathname === "/restart") {
    refusal = Number(searchParams.get("status"));
    for (const sessions of nodes) sessions.clear();
    return void response.end();
  }
  if (pathname !== "/mcp/") return void response.writeHead(307, { Location: "/mcp/" }).end();

  const node = Number(/node=(\d)/.exec(request.headers.cookie ?? "")?.[1] ?? turn++ % nodes.length);
  response.setHeader("Set-Cookie", `node=${node}; Path=/; HttpOnly`);
  const body = (request.method === "POST" ? await json(request) : {}) as { id?: number; method?: string };
  const id = request.headers["mcp-session-id"];
  const transport = typeof id === "string" ? nodes[node].get(id) : await open(nodes[node]);
  if (transport) return transport.handleRequest(request, response, body);
  console.log(`refused ${body.method} with ${refusal}`);
  response.writeHead(refusal, { "Content-Type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: body.id, error: { code: -32603, message: "No such session" } }));
}).listen(Number(process.argv[2]), "127.0.0.1", () => console.log("listening"));
