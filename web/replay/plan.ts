import { skipToken, useQuery } from "@tanstack/react-query";
import { useEffect, useId, useRef, useState } from "react";
import type { ApiJob, ApiJobRequest } from "../../src/server/schemas/jobs";
import { send } from "../api/change";
import { get } from "../api/request";

const PLANNING_MS = 250;

interface Planned {
  query: { data: ApiJob | undefined; error: Error | null; refetch(): unknown };
  /** Call it before starting the job, which is otherwise cancelled when the plan is no longer on show. */
  keep(): void;
  /** Makes a new plan, after one has failed. */
  again(): void;
}

/** Plans a replay, once for each request, and follows it until its selection is frozen, or while it may have started. */
export function usePlan(request: ApiJobRequest | null, mayHaveStarted: boolean): Planned {
  const [round, setRound] = useState(0);
  const created = useQuery({
    queryKey: ["plan", useId(), round, request],
    queryFn: request ? () => send<ApiJob>("jobs", request) : skipToken,
    staleTime: "static",
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
  const id = created.data?.id;
  const followed = useQuery({
    queryKey: ["planned", id],
    queryFn: id ? () => get<ApiJob>(`jobs/${id}`) : skipToken,
    gcTime: 0,
    refetchInterval: ({ state }) => (state.data?.state === "planning" || mayHaveStarted ? PLANNING_MS : false),
  });

  const kept = useRef<string>(undefined);
  useEffect(() => {
    if (id === undefined) return;
    // If this fails, the service drops the plan by itself after an hour.
    return () => void (kept.current === id || send(`jobs/${id}/cancel`).catch(() => {}));
  }, [id]);

  return {
    query: id === undefined ? created : followed,
    keep: () => {
      kept.current = id;
    },
    again: () => setRound(round + 1),
  };
}
