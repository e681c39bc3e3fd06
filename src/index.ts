export type { TlsOptions } from "./amqp/connection.js";
export { type Client, type ClientEvents, type ClientStats, connect } from "./consumer/client.js";
export type { Consumer } from "./consumer/consumer.js";
export type { ParkReason } from "./consumer/decide.js";
export type { ConsumerEvents, ConsumerStats, ParkedEvent, PauseEvent, RetriedEvent } from "./consumer/events.js";
export type { Handler, HandlerContext, Message } from "./consumer/handler.js";
export { isPermanent, PermanentError, RetryAfterError, RetryableError } from "./consumer/handler-errors.js";
export type { Health } from "./consumer/health.js";
export type { Middleware } from "./consumer/middleware.js";
export type { CircuitBreakerOptions, CloseOptions, ConnectOptions, ConsumeOptions } from "./consumer/options.js";
export type { PublishOptions, PublishResult, ReplyOptions } from "./consumer/outgoing.js";
export type { Logger } from "./consumer/reporter.js";
export { type Route, type RouteOptions, route, router } from "./consumer/router.js";
export type { Duration } from "./duration.js";
export { type ErrorCode, LazaretError, PublishError, type PublishOutcome } from "./errors.js";
export type { FieldValue } from "./message/field-value.js";
export type { PropertyValues } from "./message/properties.js";
export type { DeclareArguments, ExchangeType } from "./topology/arguments.js";
export {
  type Binding,
  type DeadLetterOptions,
  type DecodeContext,
  type Decoder,
  defineQueue,
  type Overflow,
  type QueueDefinition,
  type QueueOptions,
  type QueueType,
  type RetryOptions,
} from "./topology/definition.js";
export type { ExchangeOptions } from "./topology/exchange.js";
