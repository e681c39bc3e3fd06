import { type UseMutationResult, useMutation } from "@tanstack/react-query";
import type { ApiAwaitsApproval } from "../../src/server/schemas/approvals";
import type { ApiSession } from "../../src/server/schemas/session";
import { go } from "../route";
import { cache, refresh, SESSION_KEY } from "./cache";
import { apiUrl, request } from "./request";

export function send<Reply>(path: string, body: object = {}, method: "POST" | "DELETE" = "POST"): Promise<Reply> {
  const csrfToken = cache.getQueryData<ApiSession | null>(SESSION_KEY)?.csrfToken ?? "";
  const headers = { "content-type": "application/json", "x-csrf-token": csrfToken };
  return request(apiUrl(path), { method, headers, body: JSON.stringify(body) });
}

/** A change, after which everything on show is read again. One that has to wait opens its approval, and is not `done`. */
export function useChange<Reply, Input = void>(
  change: (input: Input) => Promise<Reply>,
  done?: (reply: Reply) => void,
): UseMutationResult<Reply, Error, Input> {
  return useMutation({
    mutationFn: change,
    onSuccess: (reply) => {
      const { approval } = (reply ?? {}) as Partial<ApiAwaitsApproval>;
      if (approval) go("/approval", { id: approval.id });
      else done?.(reply);
    },
    onSettled: () => void refresh(),
  });
}
