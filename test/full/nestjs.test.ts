import "reflect-metadata";
import {
  AmqpConnection,
  MessageHandlerErrorBehavior,
  RabbitMQModule,
  RabbitSubscribe,
} from "@golevelup/nestjs-rabbitmq";
import { Controller, Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { ClientProxyFactory, Ctx, EventPattern, Payload, type RmqContext, Transport } from "@nestjs/microservices";
import { lastValueFrom } from "rxjs";
import { expect, onTestFinished, test } from "vitest";
import { filled } from "../operations/fixtures.js";
import { cli } from "../support/cli.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";

// The tests are compiled without TypeScript's experimental decorators, so Nest's are called as functions.

const ORDERS = [1, 2, 3];
const queueOptions = { durable: true, deadLetterExchange: "", deadLetterRoutingKey: "invoices.dlq" };
const APP_OPTIONS = { logger: false, abortOnError: false } as const;

/** What the handlers call. It throws until it is opened. */
class Ledger {
  isOpen = false;
  readonly failed: number[] = [];
  readonly invoiced: number[] = [];

  invoice(order: number): void {
    (this.isOpen ? this.invoiced : this.failed).push(order);
    if (!this.isOpen) throw new Error("the ledger is closed");
  }
}

function decorate(target: { prototype: object }, method: string, decorator: MethodDecorator): void {
  decorator(target.prototype, method, Object.getOwnPropertyDescriptor(target.prototype, method) ?? {});
}

/** Starts NestJS's own transport, and emits the orders with its client. With `noAck: false`, the handler settles. */
async function startTransport(v: Vhost, settings: { noAck?: false; wildcards?: true; exchange?: string }) {
  const ledger = new Ledger();
  class Invoices {
    handle({ order }: { order: number }, context: RmqContext) {
      if (settings.noAck !== false) return ledger.invoice(order);
      try {
        ledger.invoice(order);
        context.getChannelRef().ack(context.getMessage());
      } catch {
        context.getChannelRef().nack(context.getMessage(), false, false);
      }
    }
  }
  Payload()(Invoices.prototype, "handle", 0);
  Ctx()(Invoices.prototype, "handle", 1);
  decorate(Invoices, "handle", EventPattern(settings.wildcards ? "order.*" : "order.paid"));
  Controller()(Invoices);
  class App {}
  Module({ controllers: [Invoices] })(App);

  await v.ch.assertQueue("invoices.dlq");
  const options = { urls: [v.url], queue: "invoices", queueOptions, ...settings };
  const app = await NestFactory.createMicroservice(App, { ...APP_OPTIONS, transport: Transport.RMQ, options });
  onTestFinished(() => app.close());
  await app.listen();
  const client = ClientProxyFactory.create({ transport: Transport.RMQ, options: { ...options, noAck: true } });
  onTestFinished(() => client.close());
  for (const order of ORDERS) await lastValueFrom(client.emit("order.paid", { order }), { defaultValue: null });
  return { ledger, close: () => app.close() };
}

/** Starts @golevelup/nestjs-rabbitmq, and publishes the orders with its connection. */
async function startGolevelup(v: Vhost, errorBehavior?: MessageHandlerErrorBehavior) {
  const ledger = new Ledger();
  class Invoices {
    handle({ order }: { order: number }) {
      ledger.invoice(order);
    }
  }
  const subscription = { exchange: "orders", routingKey: "order.*", queue: "invoices", queueOptions, errorBehavior };
  decorate(Invoices, "handle", RabbitSubscribe(subscription));
  const rabbit = RabbitMQModule.forRoot({
    uri: v.url,
    exchanges: [{ name: "orders", type: "topic" }],
    connectionInitOptions: { timeout: 60_000 },
  });
  class App {}
  Module({ imports: [rabbit], providers: [Invoices] })(App);

  await v.ch.assertQueue("invoices.dlq");
  const app = await NestFactory.createApplicationContext(App, APP_OPTIONS);
  onTestFinished(() => app.close());
  await until(async () => (await (await v.channel()).checkQueue("invoices")).consumerCount === 1, "a consumer");
  for (const order of ORDERS) await app.get(AmqpConnection).publish("orders", "order.paid", { order });
  return ledger;
}

async function failsTwiceThenCompletes(v: Vhost, ledger: Ledger, dialect: string | null) {
  for (const isLast of [false, true]) {
    await filled(v, "invoices.dlq", ORDERS.length);
    expect(ledger.failed.splice(0).sort()).toEqual(ORDERS);
    const { json } = await cli(["peek", "invoices.dlq", "--json"], v);
    expect(json.messages).toMatchObject(ORDERS.map(() => ({ dialect, failure: { failedQueue: "invoices" } })));
    ledger.isOpen = isLast;
    expect(await cli(["replay", "invoices.dlq", "--yes", "--json"], v)).toMatchObject({
      code: 0,
      json: { replayed: 3 },
    });
  }
  await until(() => ledger.invoiced.length >= ORDERS.length, "the invoices");
  expect(ledger.invoiced.sort()).toEqual(ORDERS);
  expect([await v.depth("invoices"), await v.depth("invoices.dlq")]).toEqual([0, 0]);
}

test.each([
  ["sent to its queue", {}],
  ["routed by wildcards", { wildcards: true, exchange: "orders" }],
] as const)(
  "NestJS's transport rejects a replayed event %s, and completes it after a second replay",
  async (_, routing) => {
    const v = await vhost();
    const { ledger } = await startTransport(v, { noAck: false, ...routing });
    await failsTwiceThenCompletes(v, ledger, "nestjs");
  },
);

test("with its default settings, NestJS's transport loses an event whose handler threw", async () => {
  const v = await vhost();
  const { ledger, close } = await startTransport(v, {});
  await until(() => ledger.failed.length === ORDERS.length, "the failures");
  // A message that was only unacked would return to its queue now.
  await close();
  expect([await v.depth("invoices"), await v.depth("invoices.dlq")]).toEqual([0, 0]);
});

test("@golevelup/nestjs-rabbitmq rejects a replayed message, and completes it after a second replay", async () => {
  const v = await vhost();
  await failsTwiceThenCompletes(v, await startGolevelup(v, MessageHandlerErrorBehavior.NACK), null);
});

test("with its default settings, @golevelup/nestjs-rabbitmq requeues a failure, and the DLQ stays empty", async () => {
  const v = await vhost();
  const ledger = await startGolevelup(v);
  await until(() => ledger.failed.filter((order) => order === 1).length >= 5, "five attempts");
  ledger.isOpen = true;
  await until(() => ledger.invoiced.length >= ORDERS.length, "the invoices");
  expect([ledger.invoiced.sort(), await v.depth("invoices.dlq")]).toEqual([ORDERS, 0]);
});
