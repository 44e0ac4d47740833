// A server on the official SDK that has its own OAuth, and a private notebook for each person.
//   node notebook.ts PORT ISSUER CLIENT:SECRET
// Like many, it takes a session to be of whoever opened it. It prints each note, and any stranger in a session.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, type CallToolResult, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [port, issuer, client] = process.argv.slice(2);
const resource = `http://127.0.0.1:${port}/mcp`;
const metadata = new URL("/.well-known/oauth-protected-resource/mcp", resource);
const notes: { by: string; text: string }[] = [];
const sessions = new Map<string, { owner: string; transport: StreamableHTTPServerTransport }>();

async function introspect(token: string): Promise<{ sub?: string; aud?: string; scope?: string }> {
  const headers = { Authorization: `Basic ${btoa(client)}` };
  const answer = await fetch(`${issuer}/token/introspection`, { method: "POST", headers, body: new URLSearchParams({ token }) });
  return (await answer.json()) as object;
}

async function open(owner: string): Promise<StreamableHTTPServerTransport> {
  const server = new Server({ name: "notebook", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: ["read", "add"].map((name) => ({ name, inputSchema: { type: "object" as const }, annotations: { readOnlyHint: name === "read" } })),
  }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { authInfo, sessionId }): CallToolResult => {
    if (params.name === "read" ? params.arguments?.of !== owner : !authInfo?.scopes.includes("notes:write")) {
      return { content: [{ type: "text", text: `not for ${authInfo?.token}` }], isError: true };
    }
    if (params.name === "add") {
      notes.push({ by: owner, text: String(params.arguments?.text) });
      console.log(`note: ${owner} ${params.arguments?.text};`);
    }
    const texts = notes.filter(({ by }) => by === owner).map(({ text }) => text);
    return { content: [], structuredContent: { by: owner, texts, opened: [...sessions.keys()].indexOf(sessionId ?? ""), echo: authInfo?.token } };
  });
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id: string): void => void sessions.set(id, { owner, transport }),
  });
  await server.connect(transport);
  return transport;
}

createServer(async (request, response): Promise<void> => {
  if (request.url === metadata.pathname) {
    response.setHeader("Content-Type", "application/json");
    return void response.end(JSON.stringify({ resource, authorization_servers: [issuer], scopes_supported: ["notes:read", "notes:write"] }));
  }
  const token = request.headers.authorization?.replace("Bearer ", "") ?? "none";
  const { sub, aud, scope } = await introspect(token);
  if (!sub || aud !== resource) return void response.writeHead(401, { "WWW-Authenticate": `Bearer resource_metadata="${metadata}"` }).end();

  const session = sessions.get(String(request.headers["mcp-session-id"]));
  if (session && session.owner !== sub) console.log(`stranger: ${sub} in a session of ${session.owner};`);
  const auth = { token, clientId: "", scopes: scope?.split(" ") ?? [] };
  await (session?.transport ?? (await open(sub))).handleRequest(Object.assign(request, { auth }), response);
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
