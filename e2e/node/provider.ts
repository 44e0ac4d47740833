// An OpenID provider on loopback: node provider.ts PORT [SCOPE…]
//
// Any client may register, for the scopes given, and any name may sign in. The
// client "tests" gets tokens at once, with the claims of its X-Claims header.
// The client "backend" is for a catalog's `client_credentials`. Whoever signs in
// as "finance-1" is in the group "finance".
import { generateKeyPairSync, randomUUID } from "node:crypto";
import Provider, { type Configuration, type JWK } from "oidc-provider";

const [port, ...scopes] = process.argv.slice(2);
const hour = 3600;

function signingKey(): JWK {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return privateKey.export({ format: "jwk" }) as JWK;
}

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
  findAccount: (_context, sub: string) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: [sub.split("-")[0]] }),
  }),
  jwks: { keys: [signingKey()] },
  cookies: { keys: [randomUUID()] },
  ttl: { AccessToken: hour, ClientCredentials: hour, Grant: hour, Interaction: hour, Session: hour },
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_context, audience: string) => ({
        audience,
        scope: scopes.join(" "),
        accessTokenFormat: "jwt",
      }),
    },
  },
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

new Provider(`http://127.0.0.1:${port}`, configuration).listen(Number(port), "127.0.0.1", (): void => {
  console.log("listening");
});
