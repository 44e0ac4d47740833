// The ways in which other providers keep an MCP client from signing in.
import { type Configuration, type KoaContextWithOIDC, type Provider, errors } from "oidc-provider";

export interface Quirks {
  noRegistration?: boolean;
  noResources?: boolean;
  noPKCEMethods?: boolean;
  audience?: string;
  rotateRefreshTokens?: boolean;
  opaqueTokens?: boolean;
}

/** checkParameters returns the checks of an authorization request. */
export function checkParameters(quirks: Quirks): Configuration["extraParams"] {
  return {
    audience: (_context, value: string | undefined): void => {
      if (quirks.audience && value !== quirks.audience) throw new errors.InvalidRequest("audience is required");
    },
    resource: (_context, value: string | undefined): void => {
      if (quirks.noResources && value) throw new errors.InvalidTarget("resource is not supported");
    },
  };
}

/** showQuirks edits the answers that no setting of the provider reaches. */
export function showQuirks(provider: Provider, quirks: Quirks): void {
  provider.use(async (context, next): Promise<void> => {
    await next();
    const { oidc } = context as Partial<KoaContextWithOIDC>;
    if (quirks.noPKCEMethods && oidc?.route === "discovery") {
      delete (context.body as { code_challenge_methods_supported?: string[] }).code_challenge_methods_supported;
    }
    if (quirks.noResources && oidc?.route === "token" && oidc.body?.resource) {
      context.status = 400;
      context.body = { error: "invalid_target", error_description: "resource is not supported" };
    }
  });
}
