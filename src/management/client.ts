import { hasCode, LazaretError } from "../errors.js";
import { type EffectiveSettings, effectiveSettings, type Settings } from "../topology/effective.js";
import type { Snapshot } from "../topology/model/snapshot.js";
import type { Policy } from "../topology/policy.js";
import { isRecord } from "../topology/validation.js";
import type { ManagementEndpoint } from "./endpoint.js";
import { PolicyAdmin } from "./policy-admin.js";
import { getJson, notTheApi, type RequestOptions, type VhostReader } from "./request.js";
import { type QueueAnswer, readSnapshot, type SnapshotOptions } from "./snapshot.js";

export interface Overview {
  /** RabbitMQ's, such as "4.2.5". */
  version: string;
  clusterName: string;
  /** With the metrics collector off, queues report no counts. */
  collectorOff: boolean;
}

export interface QueueInfo {
  name: string;
  vhost: string;
  arguments: Settings;
  /** The effective policy: the user's and the operator's, merged. */
  policy: Settings;
  settings: EffectiveSettings;
  /** Counts lag by up to ten seconds, and are unknown for a new queue or with the collector off. */
  messages: number | undefined;
  messagesReady: number | undefined;
  messageBytesReady: number | undefined;
  consumers: number | undefined;
}

/** A busy broker takes a while to list tens of thousands of bindings. */
const LIST_TIMEOUT_MS = 60_000;

/**
 * Reads one vhost through the management API. It holds no connection, so there is nothing to close.
 * Methods reject with UNREACHABLE, ACCESS_REFUSED or NOT_FOUND; NOT_FOUND always comes from the real API.
 */
export class ManagementClient {
  /** Safe to print. */
  readonly url: string;
  /** Nobody gave the URL: see `managementEndpoint`. */
  readonly guessed: boolean;
  readonly #endpoint: ManagementEndpoint;
  readonly #options: RequestOptions;
  #version: string | undefined;

  constructor(endpoint: ManagementEndpoint, options: RequestOptions = {}) {
    this.url = endpoint.url;
    this.guessed = endpoint.guessed;
    this.#endpoint = endpoint;
    this.#options = options;
  }

  async overview(): Promise<Overview> {
    const answer = await this.#get(["overview"], "the overview").catch((error: unknown) => {
      throw hasCode(error, "NOT_FOUND") ? notTheApi(this.#endpoint, error) : error;
    });
    if (!isRecord(answer) || typeof answer.rabbitmq_version !== "string") throw notTheApi(this.#endpoint);
    this.#version = answer.rabbitmq_version;
    return {
      version: answer.rabbitmq_version,
      clusterName: String(answer.cluster_name),
      collectorOff: answer.disable_stats === true,
    };
  }

  /** A queue with the settings in effect, also when it is new or the metrics collector is off. */
  async queue(name: string): Promise<QueueInfo> {
    const { vhost } = this.#endpoint;
    const brokerVersion = this.#version ?? (await this.overview()).version;
    const answer = (await this.#get(["queues", vhost, name], `queue "${name}" in vhost "${vhost}"`)) as QueueAnswer;
    const { type, effective_policy_definition: reported } = answer;
    // What the broker reports lags a new policy by seconds, in which a replay would overflow a new limit.
    const policy = { ...reported, ...(await this.#workOutPolicy(name, type, brokerVersion)) };
    return {
      name,
      vhost,
      arguments: answer.arguments,
      policy,
      settings: effectiveSettings({ type, arguments: answer.arguments, policy, brokerVersion }),
      messages: answer.messages,
      messagesReady: answer.messages_ready,
      messageBytesReady: answer.message_bytes_ready,
      consumers: answer.consumers,
    };
  }

  /**
   * A queue's counts from the queue itself, and not from the statistics. A classic queue gives them as they are now,
   * and a quorum queue as they were up to five seconds ago.
   */
  async totals(name: string): Promise<{ messages: number; ready: number } | undefined> {
    const queues = `queues/${encodeURIComponent(this.#endpoint.vhost)}`;
    const query = new URLSearchParams({ disable_stats: "true", enable_queue_totals: "true" });
    const get = (path: string): Promise<unknown> => getJson(this.#endpoint, path, `queue "${name}"`, this.#options);
    let answer = (await get(`${queues}/${encodeURIComponent(name)}?${query}`)) as QueueAnswer | undefined;
    if (answer?.messages === undefined) {
      // RabbitMQ 3.10 gives them only in a list.
      const page = await get(`${queues}?${query}&page=1&page_size=500&name=${encodeURIComponent(name)}`);
      answer = (page as { items: QueueAnswer[] }).items.find((queue) => queue.name === name);
    }
    const { messages, messages_ready: ready } = answer ?? {};
    return messages === undefined || ready === undefined ? undefined : { messages, ready };
  }

  /** The names of the first 500 queues that contain `text`. */
  async queuesNamed(text: string): Promise<string[]> {
    const query = new URLSearchParams({ page: "1", page_size: "500", name: text, columns: "name" });
    const path = `queues/${encodeURIComponent(this.#endpoint.vhost)}?${query}`;
    const page = (await getJson(this.#endpoint, path, "the queues", this.#options)) as { items: { name: string }[] };
    return page.items.map(({ name }) => name);
  }

  /** The vhosts that the user may see. */
  async vhosts(): Promise<string[]> {
    const answer = await getJson(this.#endpoint, "vhosts?columns=name", "the list of vhosts", this.#options);
    return (answer as { name: string }[]).map(({ name }) => name);
  }

  /** Everything that the model needs to know of a vhost, by default the client's own. */
  async snapshot(vhost: string = this.#endpoint.vhost, wanted: SnapshotOptions = {}): Promise<Snapshot> {
    const options = { timeoutMs: LIST_TIMEOUT_MS, ...this.#options };
    const read: VhostReader = (kind, rest = "") => {
      const path = `${kind}/${encodeURIComponent(vhost)}${rest}`;
      return getJson({ ...this.#endpoint, vhost }, path, `the ${kind} of vhost "${vhost}"`, options);
    };
    return readSnapshot(read, vhost, await this.overview(), wanted);
  }

  /** The calls that change policies. */
  policyAdmin(): PolicyAdmin {
    return new PolicyAdmin(this.#endpoint, this.#options);
  }

  async #workOutPolicy(name: string, type: string, brokerVersion: string): Promise<Settings> {
    const { vhost } = this.#endpoint;
    const [policies, operatorPolicies] = await Promise.all([
      this.#get(["policies", vhost], `the policies of vhost "${vhost}"`),
      this.#get(["operator-policies", vhost], `the operator policies of vhost "${vhost}"`),
    ]);
    // Loaded late, because it brings a regular expression engine that most commands never need.
    const { mergePolicies, PolicyIndex } = await import("../topology/policy.js");
    const [user, operator] = [policies, operatorPolicies].map((list) => {
      const { winner, unreadable } = new PolicyIndex(list as Policy[], brokerVersion).choose(name, type);
      if (!unreadable[0]) return winner;
      throw new LazaretError(
        "BROKER_ERROR",
        `Cannot tell whether policy "${unreadable[0].name}" applies to queue "${name}": Lazaret cannot read its pattern, ` +
          `${unreadable[0].pattern}. Try again once the broker reports the queue's policy, or simplify the pattern.`,
      );
    });
    return mergePolicies(user, operator);
  }

  #get(segments: string[], subject: string): Promise<unknown> {
    return getJson(this.#endpoint, segments.map(encodeURIComponent).join("/"), subject, this.#options);
  }
}
