import { isIP } from "node:net";
import { z } from "zod";
import { parseDuration } from "../../duration.js";
import { parsed, plainUrl } from "./values.js";

const interval = parsed((text) => parseDuration(text, "It")).refine(
  (ms) => ms >= 100 && ms <= 86_400_000,
  "It must be from 100ms to 1d.",
);
/** What goes into a header as it is. A line break from a secret's file is the usual mistake. */
const credential = z.string().regex(/^[!-~]{1,8192}$/, "It must be ASCII, without spaces or line breaks.");

const s3 = z
  .strictObject({
    endpoint: plainUrl.describe("The URL of the S3 service"),
    region: z
      .string()
      .regex(/^[\w-]{1,64}$/, 'It must be a name such as "eu-west-1".')
      .default("us-east-1")
      .describe("The bucket's region"),
    bucket: z
      .string()
      .regex(/^[a-z\d][a-z\d.-]{1,61}[a-z\d]$/, 'It must be 3 to 63 lower-case letters, digits, "." or "-".')
      .describe("The bucket, which must exist"),
    // With a vhost and a queue of 255 bytes each, a key stays within the 1,024 that S3 allows.
    prefix: z
      .string()
      .max(255)
      .regex(/^([\w=-][\w.=-]*(\/|$))*$/, 'It must be a path such as "lazaret/prod", without a "/" at the start.')
      .transform((path) => path.replace(/[^/]$/, "$&/"))
      .default("")
      .describe("A path to put before every file's name, such as `lazaret/prod`"),
    pathStyle: z.boolean().default(true).describe("`false` puts the bucket in the host's name, and not in the path"),
    accessKeyId: credential.describe(
      "The access key, which needs `s3:PutObject`. If the bucket is encrypted with a KMS key, it also needs `kms:GenerateDataKey` on that key, and whoever downloads needs `kms:Decrypt`",
    ),
    secretAccessKey: credential.describe("The access key's secret"),
    sessionToken: credential.optional().describe("The token of temporary credentials. It is not renewed"),
    interval: interval
      .prefault("5m")
      .describe("The time between two checks for new messages, from `100ms` to `1d`. A longer one makes fewer files"),
  })
  .refine(({ endpoint, pathStyle }) => pathStyle || !URL.canParse(endpoint) || hasName(endpoint), {
    path: ["pathStyle"],
    message: "It must be true where the endpoint is an IP address.",
  });

const search = z
  .strictObject({
    url: plainUrl.describe("The URL of OpenSearch or Elasticsearch"),
    index: z
      .string()
      .regex(/^[a-z\d][a-z\d._-]{0,254}$/, 'It must be lower-case letters and digits, with any ".", "-" or "_" inside.')
      .default("lazaret-dead-letters")
      .describe("The index, which is made if it is missing. It cannot be a data stream"),
    username: z
      .string()
      .regex(/^[^:]+$/, 'It must not be empty, or have a ":".')
      .optional()
      .describe("A user with the rights to see, create and write to the index"),
    password: z.string().optional().describe("That user's password"),
    apiKey: credential.optional().describe("In place of `username` and `password`, an API key with the same rights"),
    interval: interval.prefault("10s").describe("The time between two checks for new messages, from `100ms` to `1d`"),
  })
  .refine(
    ({ username, password }) => (username === undefined) === (password === undefined),
    'Give "username" and "password" together.',
  )
  .refine(
    ({ username, apiKey }) => username === undefined || apiKey === undefined,
    'Give "username" or "apiKey", not both.',
  );

export const coldSchema = z.strictObject({
  s3: s3.optional().describe("Copies every archived message to a bucket, unmasked"),
  search: search.optional().describe("Copies every archived message to a search index, masked as for a viewer"),
});

function hasName(url: string): boolean {
  const { hostname } = new URL(url);
  return !hostname.startsWith("[") && isIP(hostname) === 0;
}
