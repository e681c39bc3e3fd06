import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** A loopback TCP proxy in front of `target`, a URL with a port. Connect to the `url` it gives. */
export async function proxy(target: string) {
  const url = new URL(target);
  const upstream = { host: url.hostname, port: Number(url.port) };
  const sockets = new Set<Socket>();
  let state: "open" | "frozen" | "refusing" = "open";
  let mostBytes = Number.POSITIVE_INFINITY;
  let accepted = 0;
  let refused = 0;
  let held: (() => void)[] = [];

  const pass = (step: () => void) => (state === "frozen" ? held.push(step) : step());

  function relay(from: Socket, to: Socket) {
    sockets.add(from);
    from.on("data", (bytes) => pass(() => to.write(bytes)));
    from.on("error", () => {});
    from.on("close", () => {
      sockets.delete(from);
      pass(() => to.end());
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (state === "refusing") {
      refused++;
      client.resetAndDestroy();
      return;
    }
    accepted++;
    const broker = connect({ ...upstream, noDelay: true });
    relay(client, broker);
    broker.on("data", () => {
      if (broker.bytesRead > mostBytes) for (const socket of [client, broker]) socket.destroy();
    });
    relay(broker, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.port = String((server.address() as AddressInfo).port);

  function cut() {
    held = [];
    for (const socket of sockets) socket.destroy();
  }
  onTestFinished(() => {
    cut();
    server.close();
  });

  return {
    url: url.href,
    /** Drops every open connection, and what a freeze held back. */
    cut,
    /** A black hole: connections, new ones too, stay open and nothing passes. */
    freeze() {
      state = "frozen";
    },
    /** Drops each connection once it has been sent more than `bytes`. `Infinity` mends the link. */
    breakAfter(bytes: number) {
      mostBytes = bytes;
    },
    /** Resets new connections. Open ones go on until `cut`. */
    refuse() {
      state = "refusing";
    },
    /** Ends a freeze or a refusal, and delivers what was held back. */
    resume() {
      state = "open";
      for (const step of held.splice(0)) step();
    },
    /** Connections let in so far. */
    accepted: () => accepted,
    /** Connections reset so far. */
    refused: () => refused,
  };
}
