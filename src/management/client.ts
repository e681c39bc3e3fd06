import type { SecureContextOptions } from "node:tls";
import { hasCode, LazaretError, messageOf } from "../errors.js";
import { basicAuth, HttpFailure, type HttpResponse, httpRequest } from "../http.js";
import { type EffectiveSettings, effectiveSettings, type Settings } from "../topology/effective.js";
import type { Snapshot } from "../topology/model/snapshot.js";
import type { Policy } from "../topology/policy.js";
import { isRecord } from "../topology/validation.js";
import type { ManagementEndpoint } from "./endpoint.js";
import { type QueueAnswer, readSnapshot, type SnapshotOptions, type VhostReader } from "./snapshot.js";

export interface RequestOptions {
  /** A private CA and a client certificate, for an https URL. */
  tls?: SecureContextOptions;
  /** For each request, from connecting to the last byte. Default: 10 s. */
  timeoutMs?: number;
  /** Cancels requests, which then reject with the signal's reason. */
  signal?: AbortSignal;
}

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

interface NodeResponse extends HttpResponse {
  /** The node that answered. */
  from: ManagementEndpoint;
}

const DEFAULT_TIMEOUT_MS = 10_000;
/** A busy broker takes a while to list tens of thousands of bindings. */
const LIST_TIMEOUT_MS = 60_000;

/**
 * The management API, for one vhost. It holds no connection, so there is nothing to close. Methods reject with
 * UNREACHABLE, ACCESS_REFUSED or NOT_FOUND. NOT_FOUND always comes from the real API, never from a wrong URL.
 */
export class ManagementClient {
  /** Safe to print. */
  readonly url: string;
  /** The URL was derived from the AMQP URL and not configured. See `managementEndpoint`. */
  readonly guessed: boolean;
  readonly username: string;
  readonly #endpoint: ManagementEndpoint;
  readonly #options: RequestOptions;
  #version: string | undefined;

  constructor(endpoint: ManagementEndpoint, options: RequestOptions = {}) {
    this.url = endpoint.url;
    this.guessed = endpoint.guessed;
    this.username = endpoint.username;
    this.#endpoint = endpoint;
    this.#options = options;
  }

  /** The same API, login and options, for another vhost. */
  inVhost(vhost: string): ManagementClient {
    return new ManagementClient({ ...this.#endpoint, vhost }, this.#options);
  }

  async overview(): Promise<Overview> {
    const answer = await this.#get("overview", "the overview").catch((error: unknown) => {
      throw hasCode(error, "NOT_FOUND") ? notTheApi(this.#endpoint, error) : error;
    });
    if (isRecord(answer) && "lavinmq_version" in answer) {
      throw new LazaretError("UNREACHABLE", `The broker at ${this.url} is LavinMQ. Lazaret supports only RabbitMQ.`);
    }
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
    const answer = (await this.#get(this.#path("queues", name), `queue "${name}" in vhost "${vhost}"`)) as QueueAnswer;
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
    const queues = this.#path("queues");
    const query = new URLSearchParams({ disable_stats: "true", enable_queue_totals: "true" });
    const get = (path: string): Promise<unknown> => this.#get(path, `queue "${name}"`);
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
    const page = (await this.#get(`${this.#path("queues")}?${query}`, "the queues")) as { items: { name: string }[] };
    return page.items.map(({ name }) => name);
  }

  /** The vhosts that the user may see. */
  async vhosts(): Promise<string[]> {
    const answer = await this.#get("vhosts?columns=name", "the list of vhosts");
    return (answer as { name: string }[]).map(({ name }) => name);
  }

  /** Everything that the model needs to know of a vhost, by default the client's own. */
  async snapshot(vhost: string = this.#endpoint.vhost, wanted: SnapshotOptions = {}): Promise<Snapshot> {
    const lists = new ManagementClient({ ...this.#endpoint, vhost }, { timeoutMs: LIST_TIMEOUT_MS, ...this.#options });
    const read: VhostReader = (kind, rest = "") =>
      lists.#get(lists.#path(kind) + rest, `the ${kind} of vhost "${vhost}"`);
    return readSnapshot(read, vhost, await this.overview(), wanted);
  }

  /** Rejects with ACCESS_REFUSED if the user may not set policies. */
  async checkMaySetPolicies(): Promise<void> {
    const { tags } = (await this.#get("whoami", "its own tags")) as { tags: string[] };
    if (!tags.includes("policymaker") && !tags.includes("administrator")) throw this.#mayNotSetPolicies();
  }

  /** Creates or replaces a policy. An abort does not cancel it, since its outcome would then be unknown. */
  async putPolicy({ name, ...policy }: Policy): Promise<void> {
    const options = { ...this.#options, signal: undefined };
    const { status, text } = await send(this.#endpoint, this.#path("policies", name), options, policy);
    if (status === 201 || status === 204) return;
    if (status === 401 || status === 403) throw this.#mayNotSetPolicies();
    throw new LazaretError(
      "BROKER_ERROR",
      `The broker refused policy "${name}" with HTTP ${status}: ${text.slice(0, 300)}. Put that right and run again.`,
    );
  }

  /** The policy that the broker reports for a queue, which lags by seconds. Undefined until its first report. */
  async reportedPolicy(queue: string): Promise<{ name: string | null; definition: Settings } | undefined> {
    const answer = await this.#get(this.#path("queues", queue), `queue "${queue}"`);
    const { policy, effective_policy_definition: definition } = answer as QueueAnswer;
    return definition && { name: policy || null, definition };
  }

  #mayNotSetPolicies(): LazaretError {
    return new LazaretError(
      "ACCESS_REFUSED",
      `User "${this.username}" may not set policies in vhost "${this.#endpoint.vhost}". Give it the "policymaker" ` +
        "tag, or put the login of a user who has it in the management URL.",
    );
  }

  async #workOutPolicy(name: string, type: string, brokerVersion: string): Promise<Settings> {
    const { vhost } = this.#endpoint;
    const [policies, operatorPolicies] = await Promise.all([
      this.#get(this.#path("policies"), `the policies of vhost "${vhost}"`),
      this.#get(this.#path("operator-policies"), `the operator policies of vhost "${vhost}"`),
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

  #path(kind: string, ...names: string[]): string {
    return [kind, this.#endpoint.vhost, ...names].map(encodeURIComponent).join("/");
  }

  /** GETs `path` below "/api/" and parses the JSON. `subject` names what was asked for, in errors. */
  async #get(path: string, subject: string): Promise<unknown> {
    const { status, text, from } = await send(this.#endpoint, path, this.#options);
    const api = `The management API at ${from.url}`;
    if (status === 401 || status === 403) {
      throw new LazaretError(
        "ACCESS_REFUSED",
        `${api} refused user "${from.username}" access to ${subject}. Check the password, and that the user has ` +
          `the "management" tag and permissions on vhost "${this.#endpoint.vhost}".`,
      );
    }
    if (status === 404) {
      throw new LazaretError("NOT_FOUND", `${api} cannot find ${subject}. Check the name and the vhost.`);
    }
    if (status !== 200) {
      const advice = status < 400 ? "Give the address that it redirects to." : "Check the URL and the broker's log.";
      throw new LazaretError("UNREACHABLE", `${api} answered HTTP ${status} when asked for ${subject}. ${advice}`);
    }
    try {
      return JSON.parse(text);
    } catch (cause) {
      throw notTheApi(from, cause);
    }
  }
}

/** For an address where something answers, but not as RabbitMQ does. */
function notTheApi(endpoint: ManagementEndpoint, cause?: unknown): LazaretError {
  return new LazaretError(
    "UNREACHABLE",
    `What answers at ${endpoint.url} is not RabbitMQ's management API. Check the URL's port and path prefix.${guessNote(endpoint)}`,
    { cause },
  );
}

function guessNote({ guessed }: ManagementEndpoint): string {
  return guessed
    ? ` This address was guessed from the broker's URL: give the right one with the option "managementUrl".`
    : "";
}

/** Sends a GET, or a PUT of `put` as JSON, trying each node in turn. Rejects only if no node answers. */
async function send(
  endpoint: ManagementEndpoint,
  path: string,
  options: RequestOptions,
  put?: object,
): Promise<NodeResponse> {
  const { nodes } = endpoint;
  if (!nodes) return sendTo(endpoint, path, options, put);
  const errors: LazaretError[] = [];
  let failed: NodeResponse | undefined;
  for (const node of [...nodes]) {
    try {
      const answer = await sendTo(node, path, options, put);
      // A node that is starting or stopping answers with a server error.
      if (answer.status >= 500) {
        failed = answer;
        continue;
      }
      nodes.unshift(...nodes.splice(nodes.indexOf(node), 1));
      return answer;
    } catch (error) {
      if (!hasCode(error, "UNREACHABLE")) throw error;
      errors.push(error);
    }
  }
  if (failed) return failed;
  throw new LazaretError("UNREACHABLE", errors.map(({ message }) => message).join("\n"), { cause: errors[0] });
}

async function sendTo(
  from: ManagementEndpoint,
  path: string,
  options: RequestOptions,
  put?: object,
): Promise<NodeResponse> {
  const { url, username, password } = from;
  try {
    const response = await httpRequest(url, {
      ...options,
      method: put ? "PUT" : "GET",
      // Not part of the URL, because a queue can be named "..".
      path: new URL(url).pathname + path,
      headers: {
        ...basicAuth(username, password),
        accept: "application/json",
        ...(put && { "content-type": "application/json" }),
      },
      body: JSON.stringify(put),
      newConnection: true,
      timeoutMs: options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
    });
    return { ...response, from };
  } catch (error) {
    if (!(error instanceof HttpFailure)) throw error;
    // The URL holds no secret, so Node's own message can be shown. It is empty when every address of a host refuses.
    const reason = messageOf(error.cause ?? "").trim() || error.message;
    const advice = `Check the management URL, and that the rabbitmq_management plugin is enabled.${guessNote(from)}`;
    throw new LazaretError("UNREACHABLE", `Cannot reach the management API at ${url}: ${reason}. ${advice}`, {
      cause: error.cause ?? error,
    });
  }
}
