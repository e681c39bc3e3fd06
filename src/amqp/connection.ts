import { EventEmitter } from "node:events";
import type { ConnectionOptions as NodeTlsOptions } from "node:tls";
import { type ChannelModel, connect, credentials } from "amqplib";
import { LazaretError } from "../errors.js";
import { parsesDeaths } from "../message/harmful-deaths.js";
import type { SendLimits } from "../message/sendable.js";
import { within } from "../waiting.js";
import { type Address, parseAddress } from "./address.js";
import { channelError, connectError, lostError } from "./broker-error.js";
import { Channel } from "./channel.js";
import { ConfirmChannel } from "./confirm-channel.js";
import { Frames } from "./frames.js";

/** A private CA and a client certificate, as PEM contents, for `amqps://` URLs. */
export type TlsOptions = Pick<
  NodeTlsOptions,
  "ca" | "cert" | "key" | "pfx" | "passphrase" | "servername" | "rejectUnauthorized" | "minVersion"
>;

export interface ConnectionOptions {
  /** Shown in the broker's list of connections. */
  name?: string;
  tls?: TlsOptions;
}

const CONNECT_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 2000;
/** A dead connection shows after two of these. `?heartbeat=` in the URL changes it. */
const HEARTBEAT_SECONDS = 20;

interface ConnectionEvents {
  /** The error is `undefined` after our own `close`. */
  close: [error: LazaretError | undefined];
  /** The broker stopped or resumed reading from it, because of a memory or disk alarm. */
  blocked: [reason: string];
  unblocked: [];
}

/** One connection to one broker. It does not reconnect: `ReconnectingConnection` does. */
export class Connection extends EventEmitter<ConnectionEvents> {
  readonly address: Address;
  readonly limits: SendLimits;
  /** Such as "RabbitMQ". */
  readonly brokerProduct: string;
  /** Such as "4.2.5". */
  readonly brokerVersion: string;
  /** The broker's reason, while an alarm blocks this connection. */
  blocked: string | undefined;
  readonly #model: ChannelModel;
  readonly #frames: Frames;
  readonly #channels = new Set<Channel>();
  #state: "open" | "closing" | "closed" = "open";

  private constructor(model: ChannelModel, address: Address, user: string | undefined) {
    super();
    this.setMaxListeners(0);
    this.address = address;
    this.#model = model;
    this.#frames = new Frames(model);
    this.brokerProduct = model.connection.serverProperties.product;
    this.brokerVersion = model.connection.serverProperties.version;
    this.limits = { propertyBytes: this.#frames.propertyBytes, user, parsesDeaths: parsesDeaths(this.brokerVersion) };
    // amqplib gives the same error again with "close".
    model.on("error", () => {});
    model.on("close", (error: unknown) => {
      const asked = this.#state === "closing";
      this.#state = "closed";
      // amqplib only half-closes, which leaves a socket to a silent peer open for good.
      setImmediate(() => this.#frames.destroy(new Error("closed")));
      this.emit("close", asked ? undefined : lostError(error, address));
    });
    model.on("blocked", (reason: string) => {
      this.blocked = reason;
      this.emit("blocked", reason);
    });
    model.on("unblocked", () => {
      this.blocked = undefined;
      this.emit("unblocked");
    });
  }

  /** Connects once. Fails with `INVALID_INPUT`, `ACCESS_REFUSED` or `UNREACHABLE`. */
  static async open(url: string, options: ConnectionOptions = {}): Promise<Connection> {
    const address = parseAddress(url);
    const { secure, hostname, port, vhost, query } = address;
    if (!secure && Object.values(options.tls ?? {}).some((value) => value !== undefined)) {
      throw new LazaretError("INVALID_INPUT", `TLS options were given, but ${address.display} is not an amqps:// URL.`);
    }
    const byCertificate = query.get("auth_mechanism")?.toLowerCase() === "external";
    const user = byCertificate ? undefined : (address.user ?? "guest");
    const tuning = ["heartbeat", "frameMax", "channelMax"].filter((key) => query.has(key));
    const target = {
      protocol: secure ? "amqps" : "amqp",
      hostname,
      port,
      vhost: encodeURIComponent(vhost),
      heartbeat: HEARTBEAT_SECONDS,
      ...Object.fromEntries(tuning.map((key) => [key, Number(query.get(key))])),
    };
    const password = address.user === undefined ? "guest" : address.password;
    const model = await connect(target, {
      ...options.tls,
      // Without this, publish-then-wait runs at 22 messages a second.
      noDelay: true,
      timeout: CONNECT_TIMEOUT_MS,
      credentials: user === undefined ? credentials.external() : credentials.plain(user, password),
      clientProperties: { connection_name: options.name ?? "lazaret" },
    }).catch((error: unknown) => {
      throw connectError(error, address);
    });
    return new Connection(model, address, user);
  }

  get isOpen(): boolean {
    return this.#state === "open";
  }

  /** A channel for declaring and consuming. */
  async channel(): Promise<Channel> {
    const channel = new Channel(await this.#ask(() => this.#model.createChannel()), this.#frames);
    this.#channels.add(channel);
    channel.once("close", () => this.#channels.delete(channel));
    return channel;
  }

  /** A channel for publishing. Use it through `Publisher`. */
  async confirmChannel(): Promise<ConfirmChannel> {
    return new ConfirmChannel(await this.#ask(() => this.#model.createConfirmChannel()), this.#frames);
  }

  /** Runs `work` on a channel of its own, since the broker answers a failed check by closing the channel. */
  async withChannel<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
    const channel = await this.channel();
    try {
      return await work(channel);
    } finally {
      await channel.close();
    }
  }

  /** Sends the last acks and closes. A broker that does not answer in two seconds is cut off. Never fails. */
  async close(): Promise<void> {
    if (this.#state !== "open") return;
    this.#state = "closing";
    const closeGracefully = async (): Promise<void> => {
      await Promise.all([...this.#channels].map((channel) => channel.close()));
      await this.#model.close().catch(() => {});
    };
    if (!(await within(CLOSE_TIMEOUT_MS, closeGracefully()))) this.#frames.destroy(new Error("no answer to close"));
  }

  async #ask<T>(request: () => Promise<T>): Promise<T> {
    try {
      return await request();
    } catch (error) {
      throw channelError(error);
    }
  }
}
