// An application that a person has signed in to at their company's provider, and
// that reaches a server with no browser: node enterprise.ts OPTIONS
//
// It speaks as app.ts does. harness/enterprise.go declares the options.
import { createInterface } from "node:readline";
import { Client, CrossAppAccessProvider, discoverAndRequestJwtAuthGrant, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Call } from "./session.ts";

const { url, issuer, ...signIn } = JSON.parse(process.argv[2]) as Record<"url" | "issuer" | "idpUrl" | "idToken" | "clientId" | "clientSecret", string>;

const authProvider = new CrossAppAccessProvider({
  clientId: signIn.clientId,
  clientSecret: signIn.clientSecret,
  expectedIssuer: issuer,
  assertion: async ({ authorizationServerUrl, resourceUrl, scope }): Promise<string> =>
    (await discoverAndRequestJwtAuthGrant({ ...signIn, audience: authorizationServerUrl, resource: resourceUrl, scope })).jwtAuthGrant,
});

async function call(request: Call): Promise<unknown> {
  const client = new Client({ name: "postern-e2e", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
  return client.callTool(request).finally(() => client.close());
}

for await (const line of createInterface({ input: process.stdin })) {
  const outcome = await call(JSON.parse(line) as Call).then(
    (result: unknown) => ({ result }),
    (error: unknown) => ({ error: String(error) }),
  );
  console.log(`app: ${JSON.stringify({ ...outcome, tokens: authProvider.tokens() })}`);
}
