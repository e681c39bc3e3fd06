import { resolve } from "node:path";

export const FOLDER = resolve("test/samples/bodies");
export const BODIES = [
  { queues: ["orders*"], protobuf: { file: `${FOLDER}/shop/order.proto`, type: "shop.Order" } },
  { queues: ["payments"], avro: { file: `${FOLDER}/payment.avsc` } },
];

/** Bytes from hex, and from the text of each value in the template. The samples are written without either library. */
export function bytes(hex: TemplateStringsArray, ...texts: string[]): Buffer {
  return Buffer.concat(
    hex.flatMap((part, at) => [Buffer.from(part.replaceAll(" ", ""), "hex"), Buffer.from(texts[at] ?? "")]),
  );
}

export const EMAIL = "ada@example.org";
export const ORDER = bytes`08 ffffffffffffffffff01 1203 ${"CHF"} 1a11 0a0f ${EMAIL} 2001`;
export const ORDER_JSON = `{"tags":[],"id":18446744073709551615,"currency":"CHF","customer":{"email":"${EMAIL}"},"state":"PAID","total_cents":0,"extra":null}`;
export const PAYMENT = bytes`feffffffffffffffff01 04 01 8280808080808020 00 02 02 ${"k"} 02 ff 00 02 10 ${"41119876"}`;
