// What a host application adds to an MCP client so that a person can sign in.
import type { OAuthClientProvider } from "@modelcontextprotocol/sdk/client/auth.js";
import type {
  OAuthClientInformationMixed,
  OAuthClientMetadata,
  OAuthTokens,
} from "@modelcontextprotocol/sdk/shared/auth.js";

// Never requested: signIn stops at the redirect.
const callback = "http://127.0.0.1/callback";

/** Login starts with no registration and no token, and signs in when a client asks it to. */
export class Login implements OAuthClientProvider {
  readonly redirectUrl: string = callback;
  readonly clientMetadata: OAuthClientMetadata = {
    client_name: "Postern's tests",
    redirect_uris: [callback],
    grant_types: ["authorization_code"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
  /** What the provider sent to the callback. */
  answer = new URLSearchParams();

  readonly #user: string;
  #client?: OAuthClientInformationMixed;
  #tokens?: OAuthTokens;
  #verifier = "";

  constructor(user: string) {
    this.#user = user;
  }

  clientInformation = (): OAuthClientInformationMixed | undefined => this.#client;
  saveClientInformation = (client: OAuthClientInformationMixed): void => void (this.#client = client);
  tokens = (): OAuthTokens | undefined => this.#tokens;
  saveTokens = (tokens: OAuthTokens): void => void (this.#tokens = tokens);
  codeVerifier = (): string => this.#verifier;
  saveCodeVerifier = (verifier: string): void => void (this.#verifier = verifier);

  async redirectToAuthorization(url: URL): Promise<void> {
    this.answer = await signIn(url, this.#user);
  }
}

/** signIn plays the browser: it follows redirects and submits the login and consent forms. */
async function signIn(start: URL, user: string): Promise<URLSearchParams> {
  const cookies = new Map<string, string>();
  let url = start;
  let form: URLSearchParams | undefined;
  for (let hops = 0; hops < 20; hops++) {
    if (url.href.startsWith(callback)) {
      if (!url.searchParams.has("code")) throw new Error(`the provider refused: ${url.search}`);
      return url.searchParams;
    }
    const response = await fetch(url, {
      method: form ? "POST" : "GET",
      body: form,
      redirect: "manual",
      headers: { cookie: [...cookies.values()].join("; ") },
    });
    for (const cookie of response.headers.getSetCookie()) {
      cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    const page = await response.text();
    const next = response.headers.get("location") ?? /<form [^>]*action="([^"]+)"/.exec(page)?.[1];
    if (!next) throw new Error(`${url} answered ${response.status}: ${page}`);
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    form = prompt ? new URLSearchParams({ prompt, login: user, password: "any" }) : undefined;
    url = new URL(next, url);
  }
  throw new Error("the provider never redirected to the callback");
}
