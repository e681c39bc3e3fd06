import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

const PROTOCOL_HEADER_BYTES = 8;
/** A frame is its type (1 byte), channel (2), payload size (4), the payload, and an end mark (1). */
const FRAME_HEADER_BYTES = 7;
const METHOD_FRAME = 1;
/** The class and method ids of basic.consume and basic.get, with which a method frame's payload starts. */
const FETCHES = new Set([0x003c_0014, 0x003c_0046]);

/** A loopback proxy in front of the broker at `target`, which counts how often clients ask for messages. */
export async function fetchCounter(target: string) {
  const url = new URL(target);
  const upstream = { host: url.hostname, port: Number(url.port), noDelay: true };
  let fetches = 0;
  const server = createServer({ noDelay: true }, (client) => {
    const broker = connect(upstream).on("error", () => client.destroy());
    client.on("error", () => broker.destroy());
    client.pipe(broker).pipe(client);
    let sent = Buffer.alloc(0);
    let frame = PROTOCOL_HEADER_BYTES;
    client.on("data", (bytes) => {
      sent = Buffer.concat([sent, bytes]);
      while (frame + FRAME_HEADER_BYTES <= sent.length) {
        const payload = frame + FRAME_HEADER_BYTES;
        const next = payload + sent.readUInt32BE(frame + 3) + 1;
        if (next > sent.length) return;
        if (sent[frame] === METHOD_FRAME && FETCHES.has(sent.readUInt32BE(payload))) fetches++;
        frame = next;
      }
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  url.port = String((server.address() as AddressInfo).port);
  return { url: url.href, fetches: () => fetches };
}
