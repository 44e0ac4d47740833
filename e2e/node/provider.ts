// An OpenID provider on loopback: node provider.ts PORT OPTIONS
//
// Any name may sign in. harness/provider.go declares the options. The
// client "tests" gets tokens at once, with the claims of its X-Claims header, or
// opaque ones for the subject in its X-Opaque-Subject header.
// The client "backend" is for a catalog's `client_credentials`. Whoever signs in
// as "finance-1" is in the group "finance".
import { generateKeyPairSync, randomUUID } from "node:crypto";
import Provider, { type Configuration, type JWK } from "oidc-provider";
import { findAccount, serveConsole } from "./console.ts";
import { serveExchange } from "./exchange.ts";
import { accessLifetime, serveGrants } from "./grants.ts";
import { type Quirks, checkParameters, showQuirks } from "./quirks.ts";

const port = process.argv[2];
const options = JSON.parse(process.argv[3]) as Quirks & { scopes?: string[] };
const scopes = options.scopes ?? [];
const hour = 3600;

function signingKey(): JWK {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return privateKey.export({ format: "jwk" }) as JWK;
}

const key = signingKey();

const configuration: Configuration = {
  clients: [
    {
      client_id: "tests",
      client_secret: "tests",
      grant_types: ["client_credentials"],
      response_types: [],
      redirect_uris: [],
    },
    {
      client_id: "backend",
      client_secret: "backend-secret-93d7",
      grant_types: ["client_credentials"],
      response_types: [],
      redirect_uris: [],
    },
  ],
  scopes: ["openid", "offline_access", ...scopes],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  findAccount,
  extraParams: checkParameters(options),
  rotateRefreshToken: options.rotateRefreshTokens ?? false,
  jwks: { keys: [key] },
  cookies: { keys: [randomUUID()] },
  ttl: { AccessToken: accessLifetime, ClientCredentials: hour, Grant: hour, IdToken: hour, Interaction: hour, RefreshToken: hour, Session: hour },
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: true },
    introspection: { enabled: true, allowedPolicy: (): boolean => true },
    revocation: { enabled: true, allowedPolicy: (_context, client, token): boolean => client.clientId === token.clientId },
    registration: { enabled: !options.noRegistration },
    resourceIndicators: {
      enabled: !options.noResources,
      getResourceServerInfo: (context, audience: string) => ({
        audience,
        scope: scopes.join(" "),
        accessTokenFormat: options.opaqueTokens || context.get("X-Opaque-Subject") ? "opaque" : "jwt",
      }),
    },
  },
  extraTokenClaims: (context) => (context.get("X-Opaque-Subject") ? { sub: context.get("X-Opaque-Subject") } : undefined),
  formats: {
    customizers: {
      jwt: (context, token, jwt): void => {
        if (token.clientId === "tests") {
          Object.assign(jwt.payload, JSON.parse(context.get("X-Claims")));
        }
      },
    },
  },
};

const provider = new Provider(`http://127.0.0.1:${port}`, configuration);
serveConsole(provider);
serveGrants(provider);
serveExchange(provider, key);
showQuirks(provider, options);
provider.listen(Number(port), "127.0.0.1", (): void => {
  console.log("listening");
});
