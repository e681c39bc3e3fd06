import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Unshipped } from "../archive/cold.js";
import type { StoredLetter } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import { encodeLine } from "../message/export/line.js";
import { type MessageFormats, NO_FORMATS } from "../message/formats.js";
import { arrivalKeyOf } from "../message/message.js";
import {
  type ColdStore,
  digestOf,
  digestOfLetters,
  inHalves,
  requestStore,
  type ShippingOutcome,
  serialize,
  statusError,
} from "./store.js";

interface S3Settings {
  /** Without a slash at the end. */
  endpoint: string;
  region: string;
  bucket: string;
  /** Empty, or with a slash at the end. */
  prefix: string;
  /** False puts the bucket in the host's name. */
  pathStyle: boolean;
  /** These are the only credentials: none is looked for in the environment, in a file or at a metadata service. */
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

type UploadResult = { result: "held" } | { result: "later"; problem: string } | "too-large";

const HELD: UploadResult = { result: "held" };
const ADVICE: ReadonlyMap<string, string> = new Map([
  ["NoSuchBucket", "Create the bucket, or check its name."],
  ["RequestTimeTooSkewed", "Set this machine's clock."],
  ["RequestTimeout", "The upload was too slow."],
  ["BadDigest", "The upload was damaged on its way."],
  ["ExpiredToken", "Restart the service with a new session token."],
]);
const USUAL_ADVICE =
  "Check the region, the bucket, the key and its right to s3:PutObject. " +
  "A bucket that is encrypted with KMS also needs kms:GenerateDataKey.";

/** A bucket of S3, or of a store that speaks its API. It only ever calls PutObject. */
export function s3Store(settings: S3Settings, formats: MessageFormats = NO_FORMATS): ColdStore {
  const { endpoint, bucket, prefix } = settings;
  const name = `bucket "${bucket}" at ${endpoint}`;
  return {
    store: "s3",
    target: digestOf(endpoint, bucket, prefix),
    name,
    batchSize: 2000,
    batchKey: queueAndDayOf,
    send: (all, signal) =>
      inHalves(all, async (letters) => {
        const { file, refused } = await fileOf(letters, formats);
        const uploaded = file ? await upload(settings, name, file, signal) : HELD;
        if (uploaded === "too-large") return uploaded;
        return letters.map(({ id }): ShippingOutcome => refused.find((each) => each.id === id) ?? { id, ...uploaded });
      }),
  };
}

export function objectUrl({ endpoint, bucket, prefix, pathStyle }: S3Settings, key: string): string {
  const base = pathStyle ? `${endpoint}/${bucket}` : endpoint.replace("://", `://${bucket}.`);
  return `${base}/${`${prefix}${key}`.split("/").map(encodeURIComponent).join("/")}`;
}

/** Throws if the store is unreachable, or if it is unknown whether it kept the file. */
async function upload(settings: S3Settings, name: string, file: ColdFile, signal: AbortSignal): Promise<UploadResult> {
  const { AwsV4Signer } = await import("aws4fetch");
  const { accessKeyId, secretAccessKey, sessionToken, region } = settings;
  const url = objectUrl(settings, file.key);
  const { headers } = await new AwsV4Signer({
    method: "PUT",
    url,
    service: "s3",
    region,
    accessKeyId,
    secretAccessKey,
    sessionToken,
    headers: {
      "content-type": "application/gzip",
      // The store checks the bytes against these. A bucket with Object Lock takes no upload without a checksum.
      "content-md5": createHash("md5").update(file.content).digest("base64"),
      "x-amz-content-sha256": createHash("sha256").update(file.content).digest("hex"),
    },
  }).sign();
  const answer = await requestStore(name, url, {
    method: "PUT",
    headers: Object.fromEntries(headers),
    body: file.content,
    signal,
  });
  // The rest of an error can repeat the key's id and the signed headers.
  const code = /<Code>([A-Za-z]{1,64})<\/Code>/.exec(answer.text)?.[1];
  if (answer.status === 413 || code === "EntityTooLarge") return "too-large";
  if (answer.status !== 200 || code) {
    const error = statusError(name, answer.status, code, ADVICE.get(code ?? "") ?? USUAL_ADVICE);
    // It may be this key alone that a policy or the store rejects, and that must not hold up other queues.
    if (answer.status === 400 || answer.status === 403) return { result: "later", problem: error.message };
    throw error;
  }
  // Retention deletes letters once they are confirmed, so 200 is not enough: a login page also answers 200.
  if (answer.headers.etag !== undefined && answer.text.trim() === "") return HELD;
  throw new LazaretError(
    "UNREACHABLE",
    `What answers for ${name} does not confirm uploads as S3 does. Check the endpoint.`,
  );
}

/** A complete, gzipped export file. The same letters always give the same key and the same lines. */
interface ColdFile {
  /** Below the configured prefix. */
  key: string;
  content: Buffer;
}

const ID_DIGITS = 12;

/** `vhost/queue/day`, by the UTC day on which the letter was archived. */
export function folderOf({ vhost, queue, archivedAt }: Unshipped): string {
  return [segmentOf(vhost), segmentOf(queue), dayOf(archivedAt)].join("/");
}

/**
 * Letters with the same key may share a file. The folder cannot serve as this key, because two names can map to one
 * folder and an import takes one vhost at a time.
 */
function queueAndDayOf({ vhost, queue, archivedAt }: Unshipped): string {
  return JSON.stringify([vhost, queue, dayOf(archivedAt)]);
}

/** Builds the file for one queue's letters of one day, without their edits. It omits those in `refused`. */
async function fileOf(
  letters: readonly StoredLetter[],
  formats: MessageFormats,
): Promise<{ file?: ColdFile; refused: ShippingOutcome[] }> {
  const [first, last] = [letters[0], letters.at(-1)];
  if (!first || !last) return { refused: [] };
  // The key holds a hash of all the letters, so a late or repeated upload only replaces a file with an equal one.
  const id = digestOfLetters(letters);
  const at = new Date(last.archivedAt).toISOString();
  const { serialized, refused } = await serialize(letters, (letter, index) => {
    const archived = letter.original ?? letter.message;
    const message = { ...archived, routingKey: arrivalKeyOf(archived) };
    const position = { id, at, number: index + 1, last: letter === last };
    return `${encodeLine({ vhost: letter.vhost, queue: letter.queue, message, position }, formats)}\n`;
  });
  if (refused.length > 0) {
    const rest = await fileOf(serialized, formats);
    return { file: rest.file, refused: [...refused, ...rest.refused] };
  }
  const name = [first.id.padStart(ID_DIGITS, "0"), last.id.padStart(ID_DIGITS, "0"), id].join("-");
  const content = await promisify(gzip)(Buffer.concat(serialized.map(({ bytes }) => bytes)));
  return { file: { key: `${folderOf(first)}/${name}.ndjson.gz`, content }, refused };
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

/** Makes a name safe as one segment of a key or a file path. The lines in the file keep the exact name. */
function segmentOf(name: string): string {
  // SeaweedFS confirms an upload to a folder that ends in ".versions", and then never lists it.
  return name.replace(/^\.|\.(?=versions$)|[^\p{L}\p{N}._-]/gu, "_") || "_";
}
