import { type AddressInfo, isIPv6 } from "node:net";
import fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { LazaretError, messageOf } from "../errors.js";
import type { Config } from "./config/config.js";

const RECEIVE_TIMEOUT_MS = 30_000;
/** A reader that has stopped reading must not keep its export for good. */
const IDLE_TIMEOUT_MS = 120_000;

export interface Listener {
  /** Such as `http://127.0.0.1:8672`. */
  origin: string;
  /** Also closes every connection. */
  close(): Promise<void>;
}

/** Owns the socket, which so outlasts a reload, and passes each request untouched to the app that `appOf` gives. */
export async function listen(
  { host, port }: Pick<Config, "host" | "port">,
  appOf: () => Promise<FastifyInstance>,
): Promise<Listener> {
  async function pass(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    reply.hijack();
    (await appOf()).routing(request.raw, reply.raw);
  }
  const front = fastify({
    requestTimeout: RECEIVE_TIMEOUT_MS,
    connectionTimeout: IDLE_TIMEOUT_MS,
    forceCloseConnections: true,
    frameworkErrors: (_, request, reply) => void pass(request, reply),
  });
  front.addHook("onRequest", pass);
  await front.listen({ host, port }).catch((cause: unknown) => {
    throw new LazaretError(
      "INVALID_INPUT",
      `Cannot listen on ${host}, port ${port}: ${messageOf(cause)}. Choose another with --port or --host.`,
      { cause },
    );
  });
  const reachable = host === "0.0.0.0" || host === "::" ? "localhost" : isIPv6(host) ? `[${host}]` : host;
  return { origin: `http://${reachable}:${(front.server.address() as AddressInfo).port}`, close: () => front.close() };
}
