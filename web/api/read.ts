import {
  type InfiniteData,
  type UseInfiniteQueryResult,
  type UseQueryResult,
  useInfiniteQuery,
  useQuery,
} from "@tanstack/react-query";
import type { ApiQueueList } from "../../src/server/schemas/queues";
import type { Params } from "../route";
import { READ } from "./cache";
import { get, isTemporary } from "./request";

export const LIVE_MS = 3000;

/** `everyMs` gives the time to the next reading, or false for none. A reading that met an outage is always repeated. */
export function useRead<Reply>(
  path: string,
  params: Params = {},
  everyMs: (reply: Reply | undefined) => number | false = () => LIVE_MS,
): UseQueryResult<Reply> {
  return useQuery({
    queryKey: [READ, path, params],
    queryFn: ({ signal }) => get<Reply>(path, params, signal),
    refetchInterval: ({ state }) => (isTemporary(state.error) ? LIVE_MS : everyMs(state.data)),
  });
}

export type Pages<Page> = UseInfiniteQueryResult<InfiniteData<Page>>;

/** A list by cursor. Only while it has a single page, for which `isLive` holds, is it read again by itself. */
export function usePages<Page extends { cursor: string | null }>(
  path: string,
  params: Params = {},
  isLive: (first: Page) => boolean = () => true,
): Pages<Page> {
  return useInfiniteQuery({
    queryKey: [READ, path, params, "pages"],
    queryFn: ({ pageParam, signal }) => get<Page>(path, { ...params, cursor: pageParam }, signal),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.cursor,
    refetchOnWindowFocus: false,
    gcTime: 0,
    refetchInterval: ({ state: { data, error } }) => {
      if (isTemporary(error)) return LIVE_MS;
      const [first, second] = data?.pages ?? [];
      return first && !second && isLive(first) ? LIVE_MS : false;
    },
  });
}

export function useQueues(range = "1h"): UseQueryResult<ApiQueueList> {
  return useRead("queues", { range });
}
