import type { FastifyError, FastifyReply, FastifyRequest, FastifySchemaValidationError } from "fastify";
import { ReasonRequired } from "../auth/reason.js";
import { type ErrorCode, LazaretError } from "../errors.js";
import { AwaitsApproval } from "../operations/approvals/rules.js";
import { InvalidFilter } from "../operations/filter/invalid-filter.js";
import { Refusal } from "./refusal.js";
import { type ApiError, type ApiErrorCode, ERROR_STATUS } from "./schemas/error.js";
import { approvalOf } from "./views/approval.js";

/** The broker's refusal of our own login is nothing that the caller's token could change, so it is no 401 or 403. */
const CODES: Partial<Record<ErrorCode, ApiErrorCode>> = {
  INVALID_INPUT: "INVALID_INPUT",
  FORBIDDEN: "FORBIDDEN",
  NOT_FOUND: "NOT_FOUND",
  UNREACHABLE: "UNREACHABLE",
  CLOSED: "UNREACHABLE",
  UNSAFE: "CONFLICT",
};

/** Answers every failure in the one form, and keeps the details of an unexpected one for the log. A change that waits is no failure. */
export function replyWithError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  if (error instanceof AwaitsApproval) return reply.code(202).send({ approval: approvalOf(error.approval) });
  const body = errorBodyOf(error, request);
  const { code } = body.error;
  if (code === "UNAUTHENTICATED") reply.header("www-authenticate", "Bearer");
  return reply.code(ERROR_STATUS[code]).removeHeader("content-disposition").type("application/json").send(body);
}

/** The same, for a reply whose status has been sent already. */
export function errorBodyOf(error: FastifyError, request: FastifyRequest): ApiError {
  const { code, message, field } = refusalOf(error);
  if (code === "UNEXPECTED") request.log.error({ err: error }, "A request failed");
  return { error: { code, message, field } };
}

function refusalOf(error: FastifyError): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof InvalidFilter) return new Refusal("INVALID_INPUT", error.message, error.field);
  if (error instanceof ReasonRequired) return new Refusal("INVALID_INPUT", error.message, "reason");
  if (error instanceof LazaretError) return new Refusal(CODES[error.code] ?? "BROKER_ERROR", error.message);
  if (error.name === "AbortError")
    return new Refusal("UNREACHABLE", "The service is stopping. Try again when it is back.");
  const [invalid] = error.validation ?? [];
  if (invalid) {
    const path = invalid.instancePath.split("/").filter(Boolean);
    const field = path.findLast((step) => !/^\d+$/.test(step)) ?? null;
    return new Refusal("INVALID_INPUT", `${path.join(".") || "The request"}: ${sentenceOf(invalid)}.`, field);
  }
  if (error.statusCode === 413) return new Refusal("TOO_LARGE", "The request's body is too large. Send less at once.");
  if (error.statusCode !== undefined && error.statusCode < 500) {
    return new Refusal(
      "INVALID_INPUT",
      "The request cannot be read. Check its URL, and send any body as application/json.",
    );
  }
  return new Refusal("UNEXPECTED", "Something went wrong in the service. Its log has the details.");
}

const UNITS: Readonly<Record<string, string>> = { string: " characters", array: " entries" };
const KINDS: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
};

/** Rewords the validator's stock messages. One that a schema gives itself is kept. */
function sentenceOf({ keyword, message = "", params }: FastifySchemaValidationError): string {
  if (!/^(Too big|Too small|Invalid)\b/.test(message)) return message;
  const { origin, minimum, maximum, inclusive, expected, values } = params;
  const unit = UNITS[String(origin)];
  const bound = (words: string, limit: unknown): string =>
    `It must ${unit ? "have" : "be"} ${words} ${Number(limit).toLocaleString("en")}${unit ?? ""}`;
  if (keyword === "too_big") return bound(inclusive === false ? "less than" : "at most", maximum);
  if (keyword === "too_small" && unit && minimum === 1) return "It must not be empty";
  if (keyword === "too_small") return bound(inclusive === false ? "more than" : "at least", minimum);
  if (keyword === "invalid_value" && Array.isArray(values)) return `It must be one of: ${values.join(", ")}`;
  if (keyword === "invalid_key") return "The name is empty or too long";
  if (keyword !== "invalid_type") return "It does not have the right form";
  return message.endsWith("undefined") ? "It is missing" : `It must be ${KINDS[String(expected)] ?? "an object"}`;
}
