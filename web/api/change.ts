import { type UseMutationResult, useMutation } from "@tanstack/react-query";
import type { ApiAwaitsApproval } from "../../src/server/schemas/approvals";
import type { ApiSession } from "../../src/server/schemas/session";
import { go } from "../route";
import { cache, refresh, SESSION_KEY } from "./cache";
import { askForReason } from "./reason";
import { apiUrl, isRefused, RequestError, request } from "./request";

/** Where the service wants a reason and got none, this asks the person for one and sends the change again. */
export async function send<Reply>(path: string, body: object = {}, method: "POST" | "DELETE" = "POST"): Promise<Reply> {
  try {
    return await sendOnce(path, body, method);
  } catch (error) {
    if (!isRefused(error, "INVALID_INPUT") || error.field !== "reason") throw error;
  }
  const reason = await askForReason();
  if (reason === null) throw new RequestError("INVALID_INPUT", "This needs a reason, so nothing was changed.");
  if (method === "POST") return sendOnce(path, { ...body, reason }, method);
  return sendOnce(`${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams({ reason })}`, body, method);
}

function sendOnce<Reply>(path: string, body: object, method: string): Promise<Reply> {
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
