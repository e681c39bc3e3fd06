import { parseAddress } from "../amqp/address.js";
import type { Archive } from "../archive/database.js";
import type { Place } from "../archive/letter.js";
import { type Note, setNote } from "../archive/notes.js";
import type { Unarchived } from "../archive/samples.js";
import {
  authorize,
  authorizeChange,
  type Caller,
  maySee,
  type Role,
  redactorOn,
  roleOn,
  unmasked,
} from "../auth/caller.js";
import { LazaretError } from "../errors.js";
import { type MessageFormats, NO_FORMATS } from "../message/formats.js";
import type { Sink } from "../queue/export-file.js";
import { type BrokerAccess, BrokerSession } from "../queue/session.js";
import { unknownIfHeld } from "../queue/unseen.js";
import { ActionLog } from "./action-log.js";
import { ApprovalPolicy, type ApprovalRule } from "./approvals/rules.js";
import { type Count, type CountPosition, count } from "./count.js";
import { type DiscardPlan, type DiscardReport, discard, discardPlanned, planDiscard } from "./discard.js";
import { type ExportReport, exportMessages } from "./export.js";
import { compileFilter, type Selection, type SelectionFilter } from "./filter/filter.js";
import { compileGroupBy } from "./filter/group-by.js";
import { type FindRequest, type FindStep, find } from "./find.js";
import type { CheckedInput } from "./import/check.js";
import { type ImportOptions, type ImportReport, importMessages } from "./import/import.js";
import { Letters } from "./letters.js";
import { LogEntry, withEntries } from "./log-entry.js";
import { countedLook } from "./look.js";
import {
  type Page,
  type PeekControls,
  type PeekReport,
  page,
  peek,
  summarize,
  type ValuePage,
  valuePage,
} from "./peek.js";
import { type ReplayControls, ReplayEngine } from "./replay/engine.js";
import { type PlannedReplay, planFromQueue, type QueueReplay, streamFromQueue } from "./replay/from-queue.js";
import type { Journal } from "./replay/journal.js";
import type { ReplayReport } from "./replay/report.js";
import { checkQueueName, checkReplay, type ReplayOptions } from "./replay/request.js";
import { authorizeDestination, limitToCaller } from "./replay/rights.js";
import type { Controls } from "./select.js";
import type { ArchiveStore } from "./store/archive.js";
import { QueueStore } from "./store/queue.js";
import type { Range, Readable, Store } from "./store/store.js";
import { sampleTraffic } from "./why/baseline.js";
import { type WhyContext, type WhyReport, why } from "./why/why.js";

/** Which messages an operation is about. */
export interface MessageRequest extends Place, Pick<Range, "state" | "allowsEmptyGroup"> {
  /** Whether they are in the archive, or still in the queue. */
  from: "archive" | "queue";
  selection: Selection;
}

export interface PeekRequest extends MessageRequest {
  /** A CEL expression, by whose values the selected messages are counted too. */
  groupBy?: string;
}

export interface ReplayRequest extends MessageRequest, ReplayOptions {}

/** Messages in the archive or, with `from`, in a copy that was taken of their queue. */
export interface ReadRequest extends Omit<MessageRequest, "from">, Pick<Range, "order" | "cursor"> {
  from?: Readable;
}

export interface WhyRequest extends Omit<ReadRequest, "from" | "cursor"> {
  /** Default: the archive. */
  from?: MessageRequest["from"] | Readable;
  /** How long to sample the work queues' traffic to compare with, such as "20s". It takes an operator. */
  baseline?: string;
}

export interface DiscardRequest extends MessageRequest {
  /** What the action log says about it. */
  detail?: Record<string, unknown>;
}

export interface OperationsContext {
  /** The broker of each vhost. */
  brokers: ReadonlyMap<string, BrokerAccess>;
  archive?: Archive;
  /** The config's dialects and body formats. Default: none. */
  formats?: MessageFormats;
  /** The changes that wait for a second person. Default: none. */
  approvals?: readonly ApprovalRule[];
  /** Plans a replay from the archive. That is a job, since only a job's journal can claim archived letters. */
  planJob?(request: ReplayRequest, controls: ReplayControls): Promise<PlannedReplay>;
}

/**
 * The entry point of every operation on dead letters, for the CLI, the routes, jobs and programs. It checks the caller's
 * rights, opens the store (which for a live queue takes its lock), and has each change written to the action log.
 */
export class Operations {
  readonly formats: MessageFormats;
  readonly #context: OperationsContext;
  readonly #caller: Caller;

  constructor(context: OperationsContext, caller: Caller) {
    this.formats = context.formats ?? NO_FORMATS;
    this.#context = context;
    this.#caller = caller;
  }

  /** Groups the selected messages, and leaves them all where they are. */
  async peek(request: PeekRequest, controls: PeekControls = {}, access?: Partial<BrokerAccess>): Promise<PeekReport> {
    const filter = await this.#filter("viewer", request, { withHistory: true });
    const { groupBy: source, selection } = request;
    const groupBy = source === undefined ? undefined : await compileGroupBy(source, selection.deadlineMs);
    return this.#withStore("peek", request, (store) => peek(store, filter, controls, groupBy), access);
  }

  /** A peek at a live queue for a service, which must not go on trying for ever. */
  look(request: MessageRequest, controls: PeekControls): Promise<PeekReport> {
    authorize(this.#caller, "viewer", request);
    return countedLook(this.#archive, request, (access) => this.peek(request, controls, access));
  }

  /** A peek at the archive that takes no time, since it goes by the selection's groups alone and reads no letter. */
  async summarize(request: MessageRequest): Promise<PeekReport> {
    const filter = await this.#filter("viewer", request);
    return summarize(await this.#archiveStore(request), filter);
  }

  /** The selection's `limit` is the size of the page. */
  async page({ order, cursor, ...request }: ReadRequest, signal: AbortSignal): Promise<Page> {
    const filter = await this.#filter("viewer", request, { order, cursor });
    return page(request.from ?? (await this.#archiveStore(request)), filter, signal);
  }

  /** Counts the selected messages for about a second. Give the result's `next` as `position` to go on. */
  async count(
    request: Omit<ReadRequest, "order" | "cursor">,
    signal: AbortSignal,
    position?: CountPosition,
  ): Promise<Count> {
    // From the newest back, so that messages which keep arriving cannot keep it from ending.
    const filter = await this.#filter("viewer", request, { order: "newest", cursor: position?.after });
    if (position) filter.resume(position.tally);
    return count(request.from ?? (await this.#archiveStore(request)), filter, signal);
  }

  /** Counts the selected messages by their value, for about a second. Give the result's `cursor` to go on. */
  async values({ cursor, ...request }: ReadRequest & { groupBy: string }, signal: AbortSignal): Promise<ValuePage> {
    const filter = await this.#filter("viewer", request, { order: "newest", cursor });
    const groupBy = await compileGroupBy(request.groupBy, request.selection.deadlineMs);
    return valuePage(request.from ?? (await this.#archiveStore(request)), filter, groupBy, signal);
  }

  /** Searches every archived queue that the caller may see. Give the result's `next` as `position` to go on. */
  async find(request: FindRequest, signal: AbortSignal): Promise<FindStep> {
    const { text: search, state } = request;
    // An empty archive must not hide a mistake in the request.
    await compileFilter({ search, limit: request.limit }, { queue: null });
    const summaries = await (await import("../archive/overview.js")).summarizeQueues(this.#archive);
    const visible = summaries.filter((summary) => maySee(this.#caller, summary));
    return find(visible, request, ({ vhost, queue, after: cursor }, limit) =>
      this.page(
        { vhost, queue, state, selection: { search, limit }, order: "newest", cursor, allowsEmptyGroup: true },
        signal,
      ),
    );
  }

  /** The queues that had dead letters in the broker when a service last polled it. `null` if none has. */
  async unarchived(): Promise<Unarchived[] | null> {
    const queues = await (await import("../archive/samples.js")).unarchivedQueues(this.#archive);
    return queues?.filter((queue) => maySee(this.#caller, queue)) ?? null;
  }

  /** An export without masks is in the action log before its first line is written. */
  async export(request: MessageRequest | ReadRequest, sink: Sink, controls: Controls = {}): Promise<ExportReport> {
    const filter = await this.#filter("viewer", request);
    const { from = "archive" } = request;
    const entry = this.#entry("export", request, from === "archive" ? from : "queue");
    const logged = redactorOn(this.#caller, request)?.masks ? sink : entry.before(sink);
    return withEntries([entry], () => {
      if (typeof from === "object")
        return exportMessages({ ...request, ...from, formats: this.formats }, filter, logged, controls);
      return this.#withStore("export", { ...request, from }, async (store) => {
        const report = await exportMessages(store, filter, logged, controls);
        // Whoever exports and then purges has to know, even where nothing points to another reader.
        if (store instanceof QueueStore && store.mayHaveMissedHeld) report.warnings.unshift(unknownIfHeld(store.queue));
        return report;
      });
    });
  }

  /** Finds what sets each group of the selected messages apart, and leaves them all where they are. */
  async why(
    { from = "archive", order, baseline, ...request }: WhyRequest,
    controls: Controls = {},
  ): Promise<WhyReport> {
    const role = baseline === undefined ? "viewer" : "operator";
    const context: WhyContext = {
      queue: request.queue,
      selection: request.selection,
      baseline,
      filter: (selection) => this.#filter(role, { ...request, selection }, { order }),
      withStore: (work) => (typeof from === "object" ? work(from) : this.#withStore("why", { ...request, from }, work)),
      maySample: (queue) => roleOn(this.#caller, { vhost: request.vhost, queue }) === "operator",
      sampleTraffic: (queues, options) =>
        this.#withSession("why", request.vhost, {}, (session) => sampleTraffic(session, queues, options)),
    };
    if (from === "archive") {
      context.listGroups = async () => (await this.summarize({ ...request, from, selection: {} })).groups;
    }
    return why(context, controls);
  }

  async planDiscard(request: MessageRequest, controls: Controls = {}): Promise<DiscardPlan> {
    const filter = await this.#filter("operator", request);
    const { plan, ...report } = await this.#withStore("discard", request, async (store) => {
      const planned = await planDiscard(store, filter, controls);
      return { ...planned.report, plan: planned.plan };
    });
    return { plan, report };
  }

  /**
   * Removes the selected messages, or those of `plan`. A live queue needs `copy`. In the archive, with the state
   * `discarded`, it opens them again. Throws `AwaitsApproval` where it needs a second person.
   */
  async discard(
    request: DiscardRequest,
    { copy, plan, ...controls }: Controls & { copy?: Sink; plan?: DiscardPlan },
  ): Promise<DiscardReport> {
    authorizeChange(this.#caller, request);
    const filter = await this.#filter("operator", request);
    const policy = new ApprovalPolicy(this.#context.approvals, "discard", request);
    if (request.state !== "discarded" && policy.needsApproval()) {
      if (request.from === "queue" || plan) policy.refuseWithoutPlan(request);
      const { planOrHoldDiscard } = await import("./approvals/request.js");
      const asking = { vhost: request.vhost, queue: request.queue, caller: this.#caller, policy };
      plan = await planOrHoldDiscard(this.#archive, asking, request.detail, async () => {
        const whole = await this.planDiscard(request, controls);
        controls.signal?.throwIfAborted();
        return whole;
      });
    }
    // Only a plan shows in time that a group's id covers two different failures.
    const planned = plan ?? (filter.range.groups && (await this.planDiscard(request, controls)));
    return this.#withStore("discard", request, async (store) => {
      const remove = (sink: Sink | undefined): Promise<DiscardReport> =>
        planned
          ? discardPlanned(store, planned, request.state, sink, controls)
          : discard(store, filter, sink, controls);
      if (store.kind === "archive")
        return { ...(await remove(copy)), actionId: (store as ArchiveStore).changed.actionId };
      // Nothing leaves the queue before its copy is written.
      const entry = this.#entry("discard-from-queue", request, "queue");
      return withEntries([entry], async () => {
        const report = await remove(copy && entry.before(copy));
        entry.count = report.discarded;
        return report;
      });
    });
  }

  /** Replays without asking. It makes a plan first only where it needs one. */
  async replay(request: ReplayRequest, controls: ReplayControls = {}): Promise<ReplayReport> {
    authorizeChange(this.#caller, request);
    const filter = await this.replayFilter(request);
    new ApprovalPolicy(this.#context.approvals, "replay", request).refuseWithoutPlan(request);
    if (request.from === "queue" && !request.canary && !filter.range.groups) {
      return streamFromQueue(this.#queueReplay(request), filter, controls);
    }
    const planned = await this.#planReplay(request, filter, controls);
    return planned.execute({}, controls).finally(() => planned.close());
  }

  /** A dry run, whose messages can then be replayed. None that arrive meanwhile go with them. */
  async planReplay(request: ReplayRequest, controls: ReplayControls = {}): Promise<PlannedReplay> {
    return this.#planReplay(request, await this.replayFilter(request), controls);
  }

  async #planReplay(request: ReplayRequest, filter: SelectionFilter, controls: ReplayControls): Promise<PlannedReplay> {
    new ApprovalPolicy(this.#context.approvals, "replay", request).refuseWithoutPlan(request);
    if (request.from === "archive") {
      return (this.#context.planJob ?? noArchive)(limitToCaller(this.#caller, request), controls);
    }
    return planFromQueue(this.#queueReplay(request), filter, controls);
  }

  /** Checks a replay's request and the caller's right to it, without touching a message, and gives its filter. */
  async replayFilter(request: ReplayRequest): Promise<SelectionFilter> {
    checkReplay(request);
    if (request.groupBy !== undefined) await compileGroupBy(request.groupBy, request.selection.deadlineMs);
    const filter = await this.#filter("operator", request);
    authorizeDestination(this.#caller, request);
    return filter;
  }

  /** Connects, and lets `work` plan or run a replay with this journal. */
  withEngine<T>(
    request: ReplayRequest,
    journal: Journal,
    controls: ReplayControls,
    work: (engine: ReplayEngine) => Promise<T>,
    access?: Partial<BrokerAccess>,
  ): Promise<T> {
    authorize(this.#caller, "operator", request);
    return this.#withSession("replay", request.vhost, access, async (session) => {
      const store =
        request.from === "queue" ? new QueueStore(session, request.queue) : await this.#archiveStore(request);
      const engine = new ReplayEngine(session, store, limitToCaller(this.#caller, request), journal, controls);
      return work(engine).finally(() => engine.close());
    });
  }

  import(vhost: string, checked: CheckedInput, options: ImportOptions, controls: Controls = {}): Promise<ImportReport> {
    authorize(this.#caller, "operator", { vhost });
    if (options.to !== undefined) checkQueueName(options.to);
    const changed = options.dryRun ? [] : options.to === undefined ? checked.queues : [options.to];
    for (const queue of changed) this.checkChange({ vhost, queue });
    const entries = changed.map((queue) => this.#entry("import", { vhost, queue }, "file"));
    return withEntries(entries, () =>
      this.#withSession("import", vhost, {}, async (session) => {
        for (const entry of entries) await entry.begin();
        const report = await importMessages(session, checked, options, controls);
        for (const entry of entries) {
          entry.count = report.queues.find(({ queue }) => queue === entry.action.queue)?.imported ?? 0;
        }
        return report;
      }),
    );
  }

  /** Gives a failure group a note, in place of any that it has. An empty text removes it. */
  async setNote(
    request: Pick<ReadRequest, "vhost" | "queue" | "from">,
    group: string,
    text: string,
    signal: AbortSignal,
  ): Promise<Note | undefined> {
    this.checkChange(request);
    const { vhost, queue, from } = request;
    const first: ReadRequest = {
      vhost,
      queue,
      from,
      state: "any",
      selection: { group: [group], limit: 1 },
      allowsEmptyGroup: true,
    };
    if (text !== "" && (await this.page(first, signal)).messages.length === 0) {
      throw new LazaretError("NOT_FOUND", `No message of "${queue}" is in group ${group}, so it cannot have a note.`);
    }
    return setNote(this.#archive, { vhost, queue }, group, text, this.#caller);
  }

  /** Fails as a change to this queue would for want of a role or a reason. Call it before asking a person to agree. */
  checkChange(place: Place): void {
    authorizeChange(this.#caller, place);
  }

  /** Single letters of the archive. */
  get letters(): Letters {
    return new Letters(this.#archive, this.#caller, this.formats, this.#context.approvals);
  }

  get log(): ActionLog {
    return new ActionLog(this.#archive, this.#caller);
  }

  get #archive(): Archive {
    return this.#context.archive ?? noArchive();
  }

  #filter(needed: Role, request: Omit<MessageRequest, "from">, range?: Range): Promise<SelectionFilter> {
    const { queue, selection, state, allowsEmptyGroup } = request;
    authorize(this.#caller, needed, request);
    checkQueueName(queue);
    const redactor = redactorOn(this.#caller, request) ?? unmasked(this.formats);
    return compileFilter(selection, { queue, state, allowsEmptyGroup, redactor, ...range });
  }

  /** The database's code is loaded only when it is needed, which keeps the CLI quick to start. */
  async #archiveStore(request: Place & Pick<DiscardRequest, "detail">): Promise<ArchiveStore> {
    const { ArchiveStore } = await import("./store/archive.js");
    return new ArchiveStore(this.#archive, request, this.#caller, this.formats, request.detail);
  }

  /** Adds the session's warnings to the report. */
  async #withStore<Report extends { warnings: string[] }>(
    name: string,
    request: DiscardRequest,
    work: (store: Store) => Promise<Report>,
    access?: Partial<BrokerAccess>,
  ): Promise<Report> {
    if (request.from === "archive") return work(await this.#archiveStore(request));
    return this.#withSession(name, request.vhost, access, async (session) => {
      const report = await work(new QueueStore(session, request.queue));
      return { ...report, warnings: [...new Set([...session.warnings, ...report.warnings])] };
    });
  }

  async #withSession<T>(
    name: string,
    vhost: string,
    access: Partial<BrokerAccess> | undefined,
    work: (session: BrokerSession) => Promise<T>,
  ): Promise<T> {
    const broker = this.#context.brokers.get(vhost);
    if (!broker) throw new LazaretError("NOT_FOUND", `There is no vhost "${vhost}" here.`);
    return BrokerSession.run({ ...broker, ...access, formats: this.formats }, `lazaret ${name}`, work);
  }

  #queueReplay(request: ReplayRequest): QueueReplay {
    return {
      queue: request.queue,
      canary: request.canary,
      authorize: () => {
        authorizeChange(this.#caller, request);
        return this.#entry("replay", request, "queue");
      },
      withEngine: (canary, journal, controls, work) => this.withEngine({ ...request, canary }, journal, controls, work),
    };
  }

  /** The archive's own changes need none: they are logged in the transactions that make them. */
  #entry(kind: string, { vhost, queue }: Place, from: "archive" | "queue" | "file"): LogEntry {
    return new LogEntry(this.#context.archive, { actor: this.#caller, kind, vhost, queue, detail: { from } });
  }
}

/** The operations on the one vhost that `broker` names. */
export function operationsOn(
  broker: BrokerAccess,
  caller: Caller,
  context: Omit<OperationsContext, "brokers"> = {},
): Operations {
  return new Operations({ ...context, brokers: new Map([[parseAddress(broker.url).vhost, broker]]) }, caller);
}

function noArchive(): never {
  throw new LazaretError("INVALID_INPUT", 'This needs an archive. Give one with the option "db".');
}
