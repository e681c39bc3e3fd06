import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { ApiActionPage } from "../../src/server/schemas/actions";
import type { ApiJob, ApiJobPage } from "../../src/server/schemas/jobs";
import type { ApiLook } from "../../src/server/schemas/looks";
import type { ApiQueue } from "../../src/server/schemas/queues";
import { refresh } from "../api/cache";
import { send } from "../api/change";
import { LIVE_MS, useRead } from "../api/read";
import { href } from "../route";
import { figure } from "../ui/figures";
import { Empty, Notice, Problem, Warnings } from "../ui/states";
import { Ago } from "../ui/time";

interface CurrentLook {
  /** The latest, unless a replay has taken messages out since: it would show what is no longer there. */
  look: ApiLook | null;
  /** A replay that is reading the queue, or else one that is paused. */
  replay: ApiJob | undefined;
}

export function useCurrentLook({ vhost, name, look }: ApiQueue): CurrentLook {
  const place = { vhost, queue: name };
  const jobs = useRead<ApiJobPage>("jobs", { ...place, limit: 20 }).data?.jobs ?? [];
  const started = jobs.filter(({ from, startedAt }) => from === "queue" && startedAt !== null);
  const paused = started.find(({ state }) => state === "paused");
  // Only the action log has the time of a pause.
  const actions = useRead<ApiActionPage>("actions", place, () => (paused ? LIVE_MS : false)).data?.actions ?? [];
  const idleSince = ({ id, state, finishedAt }: ApiJob): string | null | undefined =>
    state === "paused"
      ? actions.find(({ kind, detail }) => kind === "replay-paused" && detail.job === id)?.at
      : finishedAt;
  const isCurrent = started.every((job) => {
    const since = idleSince(job);
    return !job.report?.replayed || (look && since && since <= look.at);
  });
  return {
    look: isCurrent ? look : null,
    replay: started.find(({ state, finishedAt }) => finishedAt === null && state !== "paused") ?? paused,
  };
}

/** A look takes deliveries from the broker, so it happens only when somebody asks for it. */
export function Look({ queue, look, replay }: CurrentLook & { queue: ApiQueue }): ReactNode {
  const { vhost, name, inBroker } = queue;
  const [limit, setLimit] = useState(1000);
  const take = useMutation({
    mutationFn: () => send<ApiLook>("looks", { vhost, queue: name, limit }),
    onSettled: refresh,
  });
  const isBusy = replay !== undefined && replay.state !== "paused";
  const controls = (
    <div className="actions">
      {(inBroker ?? 0) > 1000 && (
        <select aria-label="How many" value={limit} onChange={(event) => setLimit(Number(event.target.value))}>
          <option value={1000}>The first 1,000</option>
          <option value={10_000}>The first 10,000</option>
        </select>
      )}
      <button
        type="button"
        className={look ? "" : "primary"}
        disabled={take.isPending || isBusy}
        onClick={() => take.mutate()}
      >
        {take.isPending ? "Looking…" : look ? "Look again" : "Take a safe look"}
      </button>
    </div>
  );
  return (
    <>
      {replay && (
        <Notice tone="busy" action={<a href={href("/job", { id: replay.id })}>Go to replay {replay.id}</a>}>
          {replay.actor}'s replay of this queue is {replay.state}.{" "}
          {isBusy
            ? "It holds messages that a look would miss. To look, pause it or wait for its end."
            : "A look shows what it has not sent."}
        </Notice>
      )}
      {!isBusy && <Problem error={take.error} />}
      {look ? (
        <>
          <Notice action={controls}>
            The last look, <Ago at={look.at} />, saw {figure(look.seen)} of {figure(look.total)} messages, and left them
            in the broker. {inBroker !== null && inBroker !== look.total && `It now counts ${figure(inBroker)}. `}
            {look.stopped}
          </Notice>
          <Warnings texts={look.warnings} />
        </>
      ) : (
        <div className="panel">
          <Empty
            title={
              isBusy
                ? "A replay is reading this queue."
                : inBroker === 0
                  ? "The broker counts no message in this queue."
                  : queue.look
                    ? "A replay has changed this queue since the last look."
                    : "This queue is only watched, so its messages are still in the broker."
            }
          >
            <p>
              A look reads them from the head of the queue and gives them all back. Nothing is removed. One that is near
              its delivery limit is copied to the tail, so that looking cannot use it up.
            </p>
            {controls}
          </Empty>
        </div>
      )}
    </>
  );
}
