// The provider's half of enterprise-managed authorization: it exchanges a
// client's ID token for an ID-JAG. A client has the same id at both ends.
import { createPrivateKey, randomUUID, sign } from "node:crypto";
import { errors, type JWK, type Provider } from "oidc-provider";
import { findAccount } from "./console.ts";

const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString("base64url");

export function serveExchange(provider: Provider, jwk: JWK): void {
  const key = createPrivateKey({ key: { ...jwk }, format: "jwk" });
  provider.registerGrantType<{ subject_token: string; audience: string }>(
    "urn:ietf:params:oauth:grant-type:token-exchange",
    async (context): Promise<void> => {
      const { client, params } = context.oidc;
      const { payload } = await provider.IdToken.validate(params.subject_token, client);
      const account = await findAccount(context, payload.sub as string);
      if (!account) throw new errors.InvalidGrant("the account is disabled");
      const iat = Math.floor(Date.now() / 1000);
      const claims = {
        ...(await account.claims("id_token", "", {}, [])),
        ...{ iss: provider.issuer, aud: params.audience, client_id: client.clientId, resource: params.resource, scope: params.scope },
        ...{ jti: randomUUID(), iat, exp: iat + 300 },
      };
      const signed = `${encode({ alg: "RS256", typ: "oauth-id-jag+jwt" })}.${encode(claims)}`;
      context.body = {
        issued_token_type: "urn:ietf:params:oauth:token-type:id-jag",
        access_token: `${signed}.${sign("sha256", Buffer.from(signed), key).toString("base64url")}`,
        token_type: "N_A",
      };
    },
    ["subject_token", "audience", "resource", "scope"],
  );
}
