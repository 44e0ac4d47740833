// A preload that keeps a server which would bind every interface on loopback:
// node --import ./loopback.ts SERVER
import { Server } from "node:net";

const listen = Server.prototype.listen as (this: Server, ...args: unknown[]) => Server;

Server.prototype.listen = function (this: Server, port?: unknown, ...rest: unknown[]): Server {
  const callbacks = rest.filter((argument: unknown): boolean => typeof argument === "function");
  return listen.call(this, Number(port), "127.0.0.1", ...callbacks);
};
