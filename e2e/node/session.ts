// One face for both official TypeScript clients.
import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Login } from "./login.ts";

export interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

/** User answers a server's question. Only version 2 is given one. */
export type User = (message: string) => v2.ElicitResult;

interface Options {
  user?: User;
  authProvider?: Login;
  requestInit?: RequestInit;
  fetch?: (url: string | URL, init?: RequestInit) => Promise<Response>;
}

interface Connection {
  client: {
    listTools(): Promise<{ tools: unknown[] }>;
    callTool(call: Call): Promise<unknown>;
    close(): Promise<void>;
  };
  connect(): Promise<void>;
  finishAuth(answer: URLSearchParams): Promise<void>;
  revision(): string | undefined;
}

const identity = { name: "postern-e2e", version: "1" };

function version1(url: URL, options: Options): Connection {
  const client = new Client(identity);
  const transport = new StreamableHTTPClientTransport(url, options);
  return {
    client,
    connect: () => client.connect(transport),
    finishAuth: (answer) => transport.finishAuth(answer.get("code") ?? ""),
    revision: () => transport.protocolVersion,
  };
}

function version2(url: URL, options: Options): Connection {
  const { user } = options;
  const client = new v2.Client(identity, { versionNegotiation: { mode: "auto" }, capabilities: user && { elicitation: { form: {} } } });
  if (user) client.setRequestHandler("elicitation/create", ({ params }) => user(params.message));
  const transport = new v2.StreamableHTTPClientTransport(url, options);
  return {
    client,
    connect: () => client.connect(transport),
    finishAuth: (answer) => transport.finishAuth(answer),
    revision: () => client.getNegotiatedProtocolVersion(),
  };
}

/** Session connects when it is first used. */
export class Session {
  readonly #create: () => Connection;
  readonly #login?: Login;
  #connected?: Connection;

  constructor(major: string, url: string, options: Options) {
    this.#create = () => (major === "1" ? version1 : version2)(new URL(url), options);
    this.#login = options.authProvider;
  }

  revision = (): string | undefined => this.#connected?.revision();
  listTools = (): Promise<{ tools: unknown[] }> => this.#send((client) => client.listTools());
  callTool = (call: Call): Promise<unknown> => this.#send((client) => client.callTool(call));
  close = async (): Promise<void> => this.#connected?.client.close();

  // In both versions a request that needs the person ends in UnauthorizedError,
  // once they have been to the browser. It is sent again, once.
  async #send<T>(request: (client: Connection["client"]) => Promise<T>, again = true): Promise<T> {
    const connection = this.#connected ?? this.#create();
    try {
      if (!this.#connected) await connection.connect();
      this.#connected = connection;
      return await request(connection.client);
    } catch (error: unknown) {
      const answer = this.#login?.takeAnswer();
      const unauthorized = error instanceof UnauthorizedError || error instanceof v2.UnauthorizedError;
      if (!unauthorized || !answer || !again) throw error;
      await connection.finishAuth(answer);
      return this.#send(request, false);
    }
  }
}
