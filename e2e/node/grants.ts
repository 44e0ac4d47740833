// Lets a test watch and steer what the provider gives to people. harness/grants.go calls it.
import { once } from "node:events";
import { json } from "node:stream/consumers";
import type { KoaContextWithOIDC, Provider } from "oidc-provider";

const policy = { seconds: 3600, withhold: "" };
const grants: object[] = [];

export const accessLifetime = (): number => policy.seconds;

export function serveGrants(provider: Provider): void {
  provider.use(async (context, next): Promise<void> => {
    switch (context.path) {
      case "/console/policy":
        context.body = Object.assign(policy, await json(context.req));
        return;
      case "/console/grants":
        context.body = grants;
        return;
      case "/console/revoke": {
        const { id } = (await json(context.req)) as { id: string };
        await Promise.all([provider.AccessToken.revokeByGrantId(id), provider.RefreshToken.revokeByGrantId(id)]);
        context.body = {};
        return;
      }
    }
    await next();
    const { oidc } = context as Partial<KoaContextWithOIDC>;
    const source = oidc?.entities.AuthorizationCode ?? oidc?.entities.RotatedRefreshToken ?? oidc?.entities.RefreshToken;
    if (oidc?.route !== "token" || !source) return;
    const { grant_type, client_id, resource } = { ...oidc.params, client_id: oidc.client?.clientId } as Record<string, string>;
    grants.push({ ...(context.body as object), id: source.grantId, person: source.accountId, grant_type, client_id, resource });
    if (grant_type === "refresh_token" && source.accountId === policy.withhold) {
      await once(context.res, "close");
      console.log(`withheld from ${source.accountId}`);
    }
  });
}
