// What the provider's administrator can do. harness/console.go calls it.
import { randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";
import type { Adapter, FindAccount, Provider } from "oidc-provider";

interface Account {
  name: string;
  groups?: string[];
  disabled: boolean;
}

const edited = new Map<string, Account>();

export const findAccount: FindAccount = (_context, sub: string) => {
  const account = edited.get(sub);
  if (account?.disabled) return undefined;
  const groups = account?.groups ?? [sub.split("-")[0]];
  return { accountId: sub, claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups }) };
};

export function serveConsole(provider: Provider): void {
  const clients = (provider.Client as unknown as { adapter: Adapter }).adapter;
  provider.use(async (context, next): Promise<void> => {
    if (context.path === "/console/accounts") {
      const account = (await json(context.req)) as Account;
      edited.set(account.name, account);
      context.body = account;
    } else if (context.path === "/console/clients") {
      const { redirect_uris } = (await json(context.req)) as { redirect_uris: string[] };
      const grant_types = ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:token-exchange"];
      const client = { client_id: randomUUID(), client_secret: randomUUID(), redirect_uris, grant_types };
      await clients.upsert(client.client_id, client, 24 * 3600);
      context.body = client;
    } else {
      await next();
    }
  });
}
