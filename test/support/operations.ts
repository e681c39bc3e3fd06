import { parseAddress } from "../../src/amqp/address.js";
import { Operations } from "../../src/operations/operations.js";

// The operations on a live queue, as an operator. Conditions stand beside the other options.

function on(broker, { where, search, group, since, limit, ...options }) {
  const { vhost } = parseAddress(broker.url);
  const { url, fallbackUrls, management, keep } = broker;
  const brokers = new Map([[vhost, { url, fallbackUrls, management, keep }]]);
  const request = { vhost, from: "queue", selection: { where, search, group, since, limit }, ...options };
  return [new Operations({ brokers }, { name: "ann", role: "operator" }), request] as const;
}

export function peek(broker, options, controls?) {
  const [operations, request] = on(broker, options);
  return operations.peek(request, controls);
}

export function exportQueue(broker, options, sink, controls?) {
  const [operations, request] = on(broker, options);
  return operations.export(request, sink, controls);
}

export function planDiscard(broker, options) {
  const [operations, request] = on(broker, options);
  return operations.planDiscard(request);
}

export function discard(broker, options, controls) {
  const [operations, request] = on(broker, options);
  return operations.discard(request, controls);
}

export function planReplay(broker, options, controls?) {
  const [operations, request] = on(broker, options);
  return operations.planReplay(request, controls);
}

export function replay(broker, options, controls?) {
  const [operations, request] = on(broker, options);
  return operations.replay(request, controls);
}

export function importMessages(broker, checked, options) {
  const [operations, { vhost }] = on(broker, {});
  return operations.import(vhost, checked, options);
}
