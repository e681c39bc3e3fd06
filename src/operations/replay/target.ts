import { BrokerError } from "../../amqp/broker-error.js";
import { type Original, startMove } from "../../amqp/move.js";
import { QueueRoute } from "../../amqp/route.js";
import { formatDuration } from "../../duration.js";
import { hasCode, LazaretError, PublishError } from "../../errors.js";
import { type Copy, replayCopy } from "../../message/copy.js";
import { type Route, replayExchangeOf } from "../../message/message.js";
import type { Inspector, QueueKnowledge } from "../../queue/inspector.js";
import type { KeptCopies } from "../../queue/kept-copies.js";
import { LOCK_WAIT_MS, lockQueue } from "../../queue/lock.js";
import { affectsQueue, isNack } from "../../queue/publish-failure.js";
import type { BrokerSession } from "../../queue/session.js";
import type { Letter } from "../../queue/source.js";
import type { EffectiveSettings } from "../../topology/effective.js";
import { mapInSlices, pause } from "../../waiting.js";
import { dropsHead, hasLimits, mayDrop, sizeIn, UNLIMITED } from "./capacity.js";
import { Pace, type Verdict } from "./pace.js";
import { type Destination, INTERRUPTED, type SkipReason } from "./report.js";
import type { RoutedMessage } from "./route.js";

/** What the targets of one replay share. */
export interface TargetContext {
  id: string;
  session: BrokerSession;
  signal?: AbortSignal;
  roomTimeoutMs?: number;
  allowKeyChange?: boolean;
  /** The replay can be resumed, so a broker that blocks or gives no answer ends it as a lost connection does. */
  isResumable?: boolean;
  /** Where the originals leave a live queue: copies of those that go to a target that may drop them. */
  kept?: KeptCopies;
  marksFor?(letter: Letter): Record<string, string | undefined>;
  /** Makes the copy that is sent. Default: a replay's, which starts the message afresh. */
  copyOf?(letter: Letter, route: Route): Copy;
  replayed(destination: Destination, letter: Letter): void;
  skipped(letter: Letter, why: SkipReason, destination: Destination): void;
  /** Called after some messages have been replayed. */
  progressed(): void;
  waiting(destination: Destination): void;
}

const DEFAULT_ROOM_TIMEOUT_MS = 10_000;
const LONGEST_POLL_MS = 50;
const MAX_REROUTES = 3;
/** Stands in for an original that a later verdict lets go. */
const HELD: Original = { ack: () => true };

/** Sends messages to one destination, as fast as it has room. After it has given up, every further message stays. */
export class Target {
  readonly #context: TargetContext;
  readonly #destination: Destination;
  readonly #name: string;
  readonly #roomTimeoutMs: number;
  readonly #check: TargetCheck;
  readonly #pace: Pace | undefined;
  readonly #route: QueueRoute | undefined;
  #isRouted = false;
  #reroutes = 0;
  #wasNacked = false;
  #givenUp: SkipReason | undefined;

  constructor(context: TargetContext, destination: Destination, check: TargetCheck) {
    const { exchange, queue } = destination;
    this.#context = context;
    this.#destination = destination;
    this.#name = queue === null ? `exchange "${exchange}"` : `"${queue}"`;
    this.#roomTimeoutMs = context.roomTimeoutMs ?? DEFAULT_ROOM_TIMEOUT_MS;
    this.#check = check;
    this.#pace = check.pace;
    this.#givenUp = check.obstacle;
    if (exchange === null) this.#route = new QueueRoute((requests) => context.session.onSpareChannel(requests), queue);
  }

  /** Whether messages for it may have to wait. */
  get isSlow(): boolean {
    return !this.#givenUp && (this.#pace !== undefined || this.#wasNacked);
  }

  /** Why this message cannot go, as far as that is known without sending it. */
  obstacleFor({ letter }: RoutedMessage): SkipReason | undefined {
    const { settings } = this.#check;
    const maxBytes = settings?.maxBytes ?? Number.POSITIVE_INFINITY;
    if (this.#givenUp || !settings || sizeIn(settings, letter) <= maxBytes) return this.#givenUp;
    return { reason: "no-room", detail: `It may not fit in the ${maxBytes} bytes that ${this.#name} may hold.` };
  }

  /** Each message is replayed or skipped by the time this resolves, or by `close` where the queue may drop it. */
  async send(messages: readonly RoutedMessage[]): Promise<void> {
    if (!this.#isRouted && !this.#givenUp) await this.#route?.open();
    this.#isRouted = true;
    const sendable = this.#sendable(messages);
    if (sendable.length === 0) return;
    if (!this.#pace) return this.#sendAsRoomComes(sendable);
    const { session, signal } = this.#context;
    const onWait = (): void => this.#context.waiting(this.#destination);
    const release = await lockQueue(session, this.#pace.queue, { signal, onWait });
    if (release) return this.#sendAsRoomComes(sendable).finally(release);
    if (!signal?.aborted) this.#givenUp ??= this.#noRoom("another command is filling or reading it", LOCK_WAIT_MS);
    for (const { letter } of sendable) this.#skip(letter, this.#givenUp ?? INTERRUPTED);
  }

  /** Settles the originals that were held until their copies were known to be safe. */
  close(): void {
    if (this.#pace) this.#follow(this.#pace.end());
  }

  async #sendAsRoomComes(messages: readonly RoutedMessage[]): Promise<void> {
    let waiting = [...messages];
    let isKept = !this.#check.mayDrop;
    let progressAt = performance.now();
    this.#pace?.resume();
    await this.#look();
    while ((waiting.length > 0 || this.#pace?.awaitsDrain) && !this.#givenUp && !this.#context.signal?.aborted) {
      const { count, limit } = this.#pace?.allowance(waiting.map(({ letter }) => letter)) ?? UNLIMITED;
      if (count > 0 && !isKept) {
        await this.#keep(waiting);
        isKept = true;
        // The depth is as old as the disk was slow.
        await this.#look();
        continue;
      }
      const round = waiting.splice(0, this.#wasNacked ? Math.min(count, 1) : count);
      const again = round.length > 0 ? await this.#publish(round) : [];
      waiting = [...this.#sendable(again), ...waiting];
      const idleMs = performance.now() - progressAt;
      if (again.length < round.length) progressAt = performance.now();
      else if (waiting.length > 0 && idleMs >= this.#roomTimeoutMs && !this.#pace?.awaitsDrain) {
        this.#givenUp ??= this.#noRoom(count > 0 ? UNLIMITED.limit : limit);
      } else {
        if (idleMs > 500) this.#context.waiting(this.#destination);
        await pause(Math.min(LONGEST_POLL_MS, 1 + idleMs / 4), this.#context.signal);
      }
      await this.#look();
    }
    for (const { letter } of waiting) this.#skip(letter, this.#givenUp ?? INTERRUPTED);
  }

  async #keep(messages: readonly RoutedMessage[]): Promise<void> {
    const { kept } = this.#context;
    if (!(await kept?.add(messages.map(({ letter }) => letter)))) return;
    kept?.warn("The replay goes to a queue that may drop messages without dead-lettering them.");
  }

  #sendable(messages: readonly RoutedMessage[]): RoutedMessage[] {
    return messages.filter((message) => {
      const why = this.obstacleFor(message) ?? this.#keyChange(message);
      if (why) this.#skip(message.letter, why);
      return !why;
    });
  }

  #keyChange({ routingKey, diesByKey, destination: { queue } }: RoutedMessage): SkipReason | undefined {
    if (!this.#route || this.#route.keepsKey || queue === null || routingKey === queue) return undefined;
    const change =
      `This user cannot use the exchange "${replayExchangeOf(queue)}", so a message reaches "${queue}" only with ` +
      "the queue's name as its routing key.";
    const risk = "a message that dies again may be lost";
    if (diesByKey && !this.#context.allowKeyChange) {
      const advice = 'Grant configure, write and read on that exchange, or add the option "allowKeyChange".';
      return { reason: "unsafe-route", detail: `${change} The queue dead-letters by key, so ${risk}. ${advice}` };
    }
    this.#context.session.warnings.add(`${change} If the queue dead-letters by key, ${risk}.`);
    return undefined;
  }

  /** Gives the messages that are worth another try. */
  async #publish(round: readonly RoutedMessage[]): Promise<RoutedMessage[]> {
    const { session } = this.#context;
    const sentAt = performance.now();
    const at = new Date().toISOString();
    const errors = await session.publishing(() => mapInSlices(round, (slice) => this.#move(slice, at)));
    const failed: [RoutedMessage, PublishError][] = [];
    round.forEach((message, index) => {
      const error = errors[index];
      if (error) failed.push([message, error]);
      else this.#pace?.sent(message.letter, sentAt);
    });
    const stalled = failed.find(([, { outcome }]) => outcome === "unknown" || session.writer.blocked !== undefined);
    if (stalled && this.#context.isResumable) session.abandon(new LazaretError("UNREACHABLE", stalled[1].message));
    session.checkConnected();
    this.#wasNacked = failed.some(([, error]) => isNack(error));
    const isRerouted = await this.#reroute(failed.map(([, error]) => error));
    return failed.flatMap(([message, error]) => {
      // Through an exchange, the queues that did take a nacked message would get it again with each try.
      if (this.#route && (isNack(error) || (isRerouted && error.outcome !== "unknown"))) return [message];
      const why: SkipReason = {
        reason: error.outcome === "unroutable" ? "unreachable" : "refused",
        detail: error.message,
      };
      if (this.#affectsAll(error)) this.#givenUp ??= why;
      this.#skip(message.letter, why);
      return [];
    });
  }

  /** Gives each message's error, or `undefined` where the queue took it. */
  async #move(messages: readonly RoutedMessage[], at: string): Promise<(PublishError | undefined)[]> {
    const { publisher } = this.#context.session;
    const isDeferred = this.#pace?.defersAcks === true;
    const errors: (PublishError | undefined)[] = messages.map(() => undefined);
    let unanswered = messages.length;
    await new Promise<void>((resolve, reject) => {
      messages.forEach((message, index) => {
        const moved = (): void => {
          if (!isDeferred) this.#context.replayed(this.#destination, message.letter);
          // Progress is told at the first answer too, since the last can be long in coming.
          if (!isDeferred && unanswered === messages.length && unanswered > 1) this.#context.progressed();
          if (--unanswered === 0) resolve();
        };
        const failed = (error: unknown): void => {
          if (error instanceof PublishError) errors[index] = error;
          else reject(error);
          if (--unanswered === 0) resolve();
        };
        startMove(publisher, isDeferred ? HELD : message.letter, this.#copyOf(message, at), moved, failed);
      });
    });
    if (!isDeferred && errors.includes(undefined)) this.#context.progressed();
    return errors;
  }

  #copyOf({ letter, fresh, origin, routingKey, destination }: RoutedMessage, at: string): Copy {
    const { session, id } = this.#context;
    session.warnIfConverted(letter);
    const route = this.#route?.to(routingKey) ?? { exchange: destination.exchange ?? "", routingKey };
    return (
      this.#context.copyOf?.(letter, route) ??
      replayCopy(fresh, origin, { id, at, queue: destination.queue, route, marks: this.#context.marksFor?.(letter) })
    );
  }

  async #reroute(errors: readonly PublishError[]): Promise<boolean> {
    if (!this.#route?.keepsKey) return false;
    if (errors.some(({ cause }) => hasCode(cause, "ACCESS_REFUSED"))) this.#route.useDefaultExchange();
    else if (!errors.some(({ outcome }) => outcome === "unroutable")) return false;
    else if (++this.#reroutes < MAX_REROUTES) await this.#route.open();
    else this.#route.useDefaultExchange();
    return true;
  }

  #affectsAll(error: PublishError): boolean {
    // An exchange can route, or allow, one key and not another.
    const isAboutKey = !this.#route && (error.outcome === "unroutable" || hasCode(error.cause, "ACCESS_REFUSED"));
    return !isAboutKey && affectsQueue(error, this.#context.session.writer);
  }

  async #look(): Promise<void> {
    if (!this.#pace || this.#givenUp?.reason === "unreachable" || this.#givenUp?.reason === "dropping") return;
    try {
      this.#follow(await this.#pace.look());
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      this.#givenUp = { reason: "unreachable", detail: `${this.#name} went away meanwhile: ${error.message}.` };
      const { safe, loss } = this.#pace.end();
      for (const letter of [...safe, ...(loss?.stay ?? [])]) this.#skip(letter, this.#givenUp);
    }
  }

  #follow({ safe, loss }: Verdict): void {
    for (const letter of safe) {
      letter.ack();
      this.#context.replayed(this.#destination, letter);
    }
    if (safe.length > 0) this.#context.progressed();
    if (!loss) return;
    const detail =
      loss.cause === "dropped"
        ? `${this.#name} drops messages, probably under a policy's limit. Give the option "managementUrl" to keep within it.`
        : `Copies were not seen to leave ${this.#name} before they could expire. Speed its consumers up and run again.`;
    this.#givenUp =
      this.#context.signal?.aborted && loss.cause === "expired" ? INTERRUPTED : { reason: "dropping", detail };
    for (const letter of loss.stay) this.#skip(letter, this.#givenUp);
    if (loss.others === 0) return;
    this.#context.session.warnings.add(
      `${this.#name} pushed out ${loss.others} of its older messages before that showed. ` +
        "They went to its dead-letter exchange, or are lost if it has none.",
    );
  }

  #noRoom(limit: string, waitedMs: number = this.#roomTimeoutMs): SkipReason {
    const waited = formatDuration(waitedMs);
    const advice = "Start or speed up its consumers, and try again.";
    return { reason: "no-room", detail: `No room came in ${this.#name} for ${waited}: ${limit}. ${advice}` };
  }

  #skip(letter: Letter, why: SkipReason): void {
    this.#context.skipped(letter, why, this.#destination);
  }
}

/** What a look at a destination shows, before anything is sent. */
export interface TargetCheck {
  /** Why nothing can go there. */
  obstacle?: SkipReason;
  pace?: Pace;
  settings?: EffectiveSettings;
  /** Whether a message that it has confirmed can vanish without being dead-lettered, for all that is known. */
  mayDrop?: boolean;
}

/** Looks at a destination without changing it, and warns of what could not be checked. */
export async function checkTarget(
  session: BrokerSession,
  inspector: Pick<Inspector, "queue">,
  destination: Destination,
): Promise<TargetCheck> {
  const { exchange, queue } = destination;
  if (exchange !== null) {
    const refusal = await session.reader.withChannel((channel) => channel.checkExchange(exchange)).catch(brokerError);
    if (refusal) return unreachable(`Exchange "${exchange}"`, refusal);
    session.warnings.add(
      `Every queue that exchange "${exchange}" routes a message to gets it, also those that handled it before. ` +
        "Only the limits of the queue that it failed in are respected.",
    );
  }
  if (queue === null) return { mayDrop: true };
  const counts = await session.counts(queue).catch(brokerError);
  if (counts instanceof BrokerError)
    return exchange === null ? unreachable(`Queue "${queue}"`, counts) : { mayDrop: true };
  const knowledge = await inspector.queue(queue);
  const { settings, delaysReturns } = knowledge;
  if (delaysReturns && dropsHead(settings) && settings.deadLetterExchange === undefined) {
    const detail =
      `"${queue}" drops its oldest messages when it is full, and its depth leaves out those that its delayed retry ` +
      'holds back, so its free room cannot be told. Give it "overflow: reject-publish" with a policy, and try again.';
    return { obstacle: { reason: "no-room", detail } };
  }
  const warning = warningAbout(queue, knowledge);
  if (warning) session.warnings.add(warning);
  return { pace: Pace.of(session, queue, knowledge, counts), settings, mayDrop: mayDrop(knowledge) };
}

function warningAbout(queue: string, { known, settings, notUnderstood }: QueueKnowledge): string | undefined {
  if (known === "everything") {
    return hasLimits(settings)
      ? `"${queue}" has a length limit or a TTL, so it gets messages as it has room.`
      : undefined;
  }
  const caution = "Lazaret watches its depth, and stops if it drops messages.";
  if (notUnderstood) return `It is not known what ${notUnderstood} does to messages in "${queue}". ${caution}`;
  return (
    `The ${known === "nothing" ? "arguments and policies" : "policies"} of "${queue}" could not be checked without ` +
    `the management API. ${caution} Give the option "managementUrl" to be sure.`
  );
}

function unreachable(subject: string, error: BrokerError): TargetCheck {
  const problem =
    error.code === "NOT_FOUND" ? "does not exist. Declare it" : `is not open to us (${error.message}). Fix that`;
  return { obstacle: { reason: "unreachable", detail: `${subject} ${problem}, or use the option "to".` } };
}

function brokerError(error: unknown): BrokerError {
  if (error instanceof BrokerError) return error;
  throw error;
}
