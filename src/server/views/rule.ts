import type { LetterRetry, RuleStatus } from "../../jobs/rules/rules.js";
import type { ApiRetry, ApiRule } from "../schemas/rules.js";
import { iso } from "./time.js";

export function ruleOf(status: RuleStatus): ApiRule {
  const { queues, where = null, delays, rate = null, since } = status;
  return { ...status, queues: [...queues], where, delaysMs: [...delays], rate, since: iso(since) };
}

export function retryOf(retry: LetterRetry | null): ApiRetry | null {
  return retry && { ...retry, nextTryAt: iso(retry.nextTryAt) };
}
