import { useEffect } from "react";
import type { ApiSelection } from "../../src/server/schemas/fields";
import type { ApiMessageCount } from "../../src/server/schemas/messages";
import { usePages } from "../api/read";
import type { Params } from "../route";

export interface Counting {
  /** The figures so far. */
  count: ApiMessageCount | undefined;
  /** Whether they cover every message, and are not being counted again. */
  isWhole: boolean;
  error: Error | null;
}

export function hasConditions({ search, where, since }: ApiSelection): boolean {
  return Boolean(search || where || since);
}

/** Counts what a search finds, step by step, to the end or until `isStopped`. */
export function useCount(params: Params, isStopped = false): Counting {
  const pages = usePages<ApiMessageCount>("count", params, () => false);
  const { data, error, hasNextPage, isFetching, fetchNextPage } = pages;
  const count = data?.pages.at(-1);
  useEffect(() => {
    if (count?.cursor && !isFetching && !error && !isStopped) void fetchNextPage({ cancelRefetch: false });
  }, [count, isFetching, error, isStopped, fetchNextPage]);
  return { count, isWhole: count !== undefined && !hasNextPage && !isFetching && !error, error };
}
