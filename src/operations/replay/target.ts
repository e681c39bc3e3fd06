import { BrokerError } from "../../amqp/broker-error.js";
import { move } from "../../amqp/move.js";
import { QueueRoute } from "../../amqp/route.js";
import { formatDuration } from "../../duration.js";
import { hasCode, LazaretError, type PublishError } from "../../errors.js";
import { type Copy, replayCopy } from "../../message/copy.js";
import { type Route, replayExchangeOf } from "../../message/message.js";
import type { KeptCopies } from "../../queue/kept-copies.js";
import { LONGEST_WAIT_MS, withTargetLock } from "../../queue/lock.js";
import { affectsQueue, failureOf, isNack } from "../../queue/publish-failure.js";
import type { BrokerSession } from "../../queue/session.js";
import type { Letter } from "../../queue/source.js";
import { mapInSlices, pause } from "../../waiting.js";
import { sizeIn, UNLIMITED } from "./capacity.js";
import type { Destination } from "./destination.js";
import type { Pace, Verdict } from "./pace.js";
import type { SkipReason } from "./report.js";
import type { RoutedMessage } from "./routed-message.js";
import type { TargetCheck } from "./target-check.js";

/** What the targets of one replay share. */
export interface TargetContext {
  id: string;
  session: BrokerSession;
  signal: AbortSignal | undefined;
  roomTimeoutMs: number;
  allowKeyChange: boolean;
  /** It will be taken up again, so a broker that blocks or gives no answer ends it as a lost connection does. */
  isResumable?: boolean;
  /** Where the originals leave a live queue: copies of those that go to a target that may drop them. */
  kept?: KeptCopies;
  marksFor?(letter: Letter): Record<string, string | undefined>;
  /** Makes the copy that is sent. Default: a replay's, which starts the message afresh. */
  copyOf?(letter: Letter, route: Route): Copy;
  replayed(destination: Destination, letter: Letter): void;
  stayed(letter: Letter, stay: SkipReason, destination: Destination): void;
  waiting(destination: Destination): void;
}

export const INTERRUPTED: SkipReason = {
  reason: "interrupted",
  detail: "The replay was stopped. Run it again to go on.",
};
const LONGEST_POLL_MS = 50;
const MAX_REROUTES = 3;

/** Sends messages to one destination, as fast as it has room. After it has given up, every further message stays. */
export class Target {
  readonly #run: TargetContext;
  readonly #destination: Destination;
  readonly #name: string;
  readonly #survey: TargetCheck;
  readonly #pace: Pace | undefined;
  readonly #route: QueueRoute | undefined;
  #isRouted = false;
  #reroutes = 0;
  #wasNacked = false;
  #givenUp: SkipReason | undefined;

  constructor(run: TargetContext, destination: Destination, survey: TargetCheck) {
    const { exchange, queue } = destination;
    this.#run = run;
    this.#destination = destination;
    this.#name = queue === null ? `exchange "${exchange}"` : `"${queue}"`;
    this.#survey = survey;
    this.#pace = survey.pace;
    this.#givenUp = survey.obstacle;
    if (exchange === null) this.#route = new QueueRoute((requests) => run.session.onSpareChannel(requests), queue);
  }

  /** Whether messages for it may have to wait. */
  get isSlow(): boolean {
    return !this.#givenUp && (this.#pace !== undefined || this.#wasNacked);
  }

  /** Why this message cannot go, as far as that is known without sending it. */
  obstacleFor({ letter }: RoutedMessage): SkipReason | undefined {
    const { settings } = this.#survey;
    const maxBytes = settings?.maxBytes ?? Number.POSITIVE_INFINITY;
    if (this.#givenUp || !settings || sizeIn(settings, letter) <= maxBytes) return this.#givenUp;
    return { reason: "no-room", detail: `It may not fit in the ${maxBytes} bytes that ${this.#name} may hold.` };
  }

  /** Each parcel ends as replayed or as staying: by the time this resolves, or for a watched queue by `close`. */
  async send(parcels: readonly RoutedMessage[]): Promise<void> {
    if (!this.#isRouted && !this.#givenUp) await this.#route?.open();
    this.#isRouted = true;
    const sendable = this.#sendable(parcels);
    if (sendable.length === 0) return;
    if (!this.#pace) return this.#sendAsRoomComes(sendable);
    const { session, signal } = this.#run;
    const onWait = (): void => this.#run.waiting(this.#destination);
    const send = (): Promise<void> => this.#sendAsRoomComes(sendable);
    if (await withTargetLock(session, this.#pace.queue, { signal, onWait }, send)) return;
    if (!signal?.aborted) this.#givenUp ??= this.#noRoom("another replay or import is filling it", LONGEST_WAIT_MS);
    for (const { letter } of sendable) this.#stay(letter, this.#givenUp ?? INTERRUPTED);
  }

  /** Settles the originals that were kept back. */
  close(): void {
    if (this.#pace) this.#follow(this.#pace.end());
  }

  async #sendAsRoomComes(parcels: readonly RoutedMessage[]): Promise<void> {
    let waiting = [...parcels];
    let isKept = !this.#survey.mayDrop;
    let progressAt = performance.now();
    this.#pace?.resume();
    await this.#look();
    while ((waiting.length > 0 || this.#pace?.awaitsDrain) && !this.#givenUp && !this.#run.signal?.aborted) {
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
      else if (waiting.length > 0 && idleMs >= this.#run.roomTimeoutMs && !this.#pace?.awaitsDrain) {
        this.#givenUp ??= this.#noRoom(count > 0 ? UNLIMITED.limit : limit);
      } else {
        if (idleMs > 500) this.#run.waiting(this.#destination);
        await pause(Math.min(LONGEST_POLL_MS, 1 + idleMs / 4), this.#run.signal);
      }
      await this.#look();
    }
    for (const { letter } of waiting) this.#stay(letter, this.#givenUp ?? INTERRUPTED);
  }

  async #keep(parcels: readonly RoutedMessage[]): Promise<void> {
    const { kept } = this.#run;
    if (!(await kept?.add(parcels.map(({ letter }) => letter)))) return;
    kept?.warn("The replay goes to a queue that may drop messages without dead-lettering them.");
  }

  #sendable(parcels: readonly RoutedMessage[]): RoutedMessage[] {
    return parcels.filter((parcel) => {
      const stay = this.obstacleFor(parcel) ?? this.#keyChange(parcel);
      if (stay) this.#stay(parcel.letter, stay);
      return !stay;
    });
  }

  #keyChange({ routingKey, diesByKey, destination: { queue } }: RoutedMessage): SkipReason | undefined {
    if (!this.#route || this.#route.keepsKey || queue === null || routingKey === queue) return undefined;
    const change =
      `This user cannot use the exchange "${replayExchangeOf(queue)}", so a message reaches "${queue}" only with ` +
      "the queue's name as its routing key.";
    const risk = "a message that dies again may be lost";
    if (diesByKey && !this.#run.allowKeyChange) {
      const advice = "Grant configure, write and read on that exchange, or add --allow-key-change.";
      return { reason: "unsafe-route", detail: `${change} The queue dead-letters by key, so ${risk}. ${advice}` };
    }
    this.#run.session.warnings.add(`${change} If the queue dead-letters by key, ${risk}.`);
    return undefined;
  }

  /** Gives the parcels that are worth another try. */
  async #publish(round: readonly RoutedMessage[]): Promise<RoutedMessage[]> {
    const { session } = this.#run;
    const sentAt = performance.now();
    const at = new Date().toISOString();
    const isDeferred = this.#pace?.defersAcks === true;
    const errors = await session.publishing(() => mapInSlices(round, (parcel) => this.#move(parcel, at, isDeferred)));
    const failed: [RoutedMessage, PublishError][] = [];
    round.forEach((parcel, index) => {
      const error = errors[index];
      if (error) failed.push([parcel, error]);
      else this.#pace?.sent(parcel.letter, sentAt);
    });
    const stalled = failed.find(([, { outcome }]) => outcome === "unknown" || session.writer.blocked !== undefined);
    if (stalled && this.#run.isResumable) session.abandon(new LazaretError("UNREACHABLE", stalled[1].message));
    session.checkConnected();
    this.#wasNacked = failed.some(([, error]) => isNack(error));
    const isRerouted = await this.#reroute(failed.map(([, error]) => error));
    return failed.flatMap(([parcel, error]) => {
      // Through an exchange, the queues that did take a nacked message would get it again with each try.
      if (this.#route && (isNack(error) || (isRerouted && error.outcome !== "unknown"))) return [parcel];
      const stay: SkipReason = {
        reason: error.outcome === "unroutable" ? "unreachable" : "refused",
        detail: error.message,
      };
      if (this.#affectsAll(error)) this.#givenUp ??= stay;
      this.#stay(parcel.letter, stay);
      return [];
    });
  }

  async #move(parcel: RoutedMessage, at: string, isDeferred: boolean): Promise<PublishError | undefined> {
    const { letter, fresh, failure, routingKey, destination } = parcel;
    const { session, id } = this.#run;
    session.warnIfConverted(letter);
    const route = this.#route?.to(routingKey) ?? { exchange: destination.exchange ?? "", routingKey };
    const copy =
      this.#run.copyOf?.(letter, route) ??
      replayCopy(fresh, failure, { id, at, queue: destination.queue, route, marks: this.#run.marksFor?.(letter) });
    const error = await failureOf(move(session.publisher, isDeferred ? { ack: () => true } : letter, copy));
    if (!error && !isDeferred) this.#run.replayed(this.#destination, letter);
    return error;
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
    return !isAboutKey && affectsQueue(error, this.#run.session.writer);
  }

  async #look(): Promise<void> {
    if (!this.#pace || this.#givenUp?.reason === "unreachable" || this.#givenUp?.reason === "dropping") return;
    try {
      this.#follow(await this.#pace.look());
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      this.#givenUp = { reason: "unreachable", detail: `${this.#name} went away meanwhile: ${error.message}.` };
      const { safe, loss } = this.#pace.end();
      for (const letter of [...safe, ...(loss?.stay ?? [])]) this.#stay(letter, this.#givenUp);
    }
  }

  #follow({ safe, loss }: Verdict): void {
    for (const letter of safe) {
      letter.ack();
      this.#run.replayed(this.#destination, letter);
    }
    if (!loss) return;
    const detail =
      loss.cause === "dropped"
        ? `${this.#name} drops messages, probably under a policy's limit. Give --management-url to keep within it.`
        : `Copies were not seen to leave ${this.#name} before they could expire. Speed its consumers up and run again.`;
    this.#givenUp =
      this.#run.signal?.aborted && loss.cause === "expired" ? INTERRUPTED : { reason: "dropping", detail };
    for (const letter of loss.stay) this.#stay(letter, this.#givenUp);
    if (loss.others === 0) return;
    this.#run.session.warnings.add(
      `${this.#name} pushed out ${loss.others} of its older messages before that showed. ` +
        "They went to its dead-letter exchange, or are lost if it has none.",
    );
  }

  #noRoom(limit: string, waitedMs: number = this.#run.roomTimeoutMs): SkipReason {
    const waited = formatDuration(waitedMs);
    const advice = "Start or speed up its consumers, and try again.";
    return { reason: "no-room", detail: `No room came in ${this.#name} for ${waited}: ${limit}. ${advice}` };
  }

  #stay(letter: Letter, stay: SkipReason): void {
    this.#run.stayed(letter, stay, this.#destination);
  }
}
