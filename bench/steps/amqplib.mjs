// What people write by hand to empty "orders.dlq". Each step times itself, so its process's start is left out.
import { connect } from "amqplib";
import { timed } from "../harness/timed.mjs";

function onChannel(url, work) {
  return timed(async () => {
    const connection = await connect(url, { noDelay: true });
    const channel = await connection.createConfirmChannel();
    await work(channel);
    await channel.close();
    await connection.close();
  });
}

/** Get, publish, wait, ack. */
export function oneByOne({ url, count }) {
  return onChannel(url, async (channel) => {
    for (let n = 0; n < count; n++) {
      const message = await channel.get("orders.dlq");
      channel.sendToQueue("orders", message.content, message.properties);
      await channel.waitForConfirms();
      channel.ack(message);
    }
  });
}

/** The fastest drain that we know: the archiver's prefetch, one ack for many messages, and nothing done with them. */
export function drain({ url, count }) {
  return onChannel(url, async (channel) => {
    await channel.prefetch(2000);
    let seen = 0;
    await new Promise((resolve, reject) => {
      const take = (message) => {
        if (++seen % 250 === 0 || seen === count) channel.ack(message, true);
        if (seen === count) resolve();
      };
      channel.consume("orders.dlq", take).catch(reject);
    });
  });
}

/**
 * The fastest safe move that we know with amqplib: it looks at nothing in a message, publishes on a connection of its
 * own, and sends one ack for each of the broker's confirms, which covers every message up to that one.
 */
export function relay({ url, count }) {
  return timed(async () => {
    const connections = await Promise.all([connect(url, { noDelay: true }), connect(url, { noDelay: true })]);
    const [from, to] = await Promise.all([connections[0].createChannel(), connections[1].createConfirmChannel()]);
    await from.prefetch(2000);
    await new Promise((resolve, reject) => {
      // Both channels number the messages from 1, and one queue confirms them in order.
      to.on("ack", ({ deliveryTag }) => {
        from.ack({ fields: { deliveryTag } }, true);
        if (deliveryTag === count) resolve();
      });
      to.on("nack", () => reject(new Error("The broker refused a message.")));
      const send = ({ content, properties }) => to.sendToQueue("orders", content, properties);
      from.consume("orders.dlq", send).catch(reject);
    });
    await from.close();
    await Promise.all(connections.map((connection) => connection.close()));
  });
}
