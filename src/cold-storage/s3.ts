import { createHash } from "node:crypto";
import type { StoredLetter } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import { ask, unwanted } from "./http.js";
import { inHalves } from "./parcel.js";
import { type ColdFile, fileOf, queueAndDayOf } from "./s3-file.js";
import { type ColdStore, digestOf, type ShippingOutcome } from "./store.js";

export interface S3Settings {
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

type Verdict = { result: "held" } | { result: "later"; problem: string } | "too-large";

const HELD: Verdict = { result: "held" };
const ADVICE: ReadonlyMap<string, string> = new Map([
  ["NoSuchBucket", "Create the bucket, or check its name."],
  ["RequestTimeTooSkewed", "Set this machine's clock."],
  ["RequestTimeout", "The upload was too slow."],
  ["BadDigest", "The upload was damaged on its way."],
  ["ExpiredToken", "Restart the service with a new session token."],
]);
const USUAL_ADVICE = "Check the region, the bucket, the key and its right to s3:PutObject.";

/** A bucket of S3, or of a store that speaks its API. It only ever calls PutObject. */
export function s3Store(settings: S3Settings): ColdStore {
  const { endpoint, bucket, prefix } = settings;
  const name = `bucket "${bucket}" at ${endpoint}`;
  return {
    ...{ store: "s3", target: digestOf(endpoint, bucket, prefix), name, parcelSize: 2000, parcelOf: queueAndDayOf },
    send: (all, signal) =>
      inHalves(
        all,
        ({ id }: StoredLetter) => id,
        async (letters) => {
          const { file, refused } = await fileOf(letters);
          const verdict = file ? await upload(settings, name, file, signal) : HELD;
          if (verdict === "too-large") return verdict;
          return letters.map(({ id }): ShippingOutcome => refused.find((each) => each.id === id) ?? { id, ...verdict });
        },
      ),
  };
}

export function objectUrl({ endpoint, bucket, prefix, pathStyle }: S3Settings, key: string): string {
  const base = pathStyle ? `${endpoint}/${bucket}` : endpoint.replace("://", `://${bucket}.`);
  return `${base}/${`${prefix}${key}`.split("/").map(encodeURIComponent).join("/")}`;
}

/** Throws where the store is away, or where it is unknown whether it kept the file. */
async function upload(settings: S3Settings, name: string, file: ColdFile, signal: AbortSignal): Promise<Verdict> {
  const { AwsV4Signer } = await import("aws4fetch");
  const { accessKeyId, secretAccessKey, sessionToken, region } = settings;
  const url = objectUrl(settings, file.key);
  const { headers } = await new AwsV4Signer({
    ...{ method: "PUT", url, service: "s3", region, accessKeyId, secretAccessKey, sessionToken },
    headers: {
      "content-type": "application/gzip",
      // The store checks the bytes against these. A bucket with Object Lock takes no upload without a checksum.
      "content-md5": createHash("md5").update(file.content).digest("base64"),
      "x-amz-content-sha256": createHash("sha256").update(file.content).digest("hex"),
    },
  }).sign();
  const answer = await ask(name, url, { method: "PUT", headers, body: file.content }, signal);
  // The rest of an error can repeat the key's id and the signed headers.
  const code = /<Code>([A-Za-z]{1,64})<\/Code>/.exec(answer.text)?.[1];
  if (answer.status === 413 || code === "EntityTooLarge") return "too-large";
  if (answer.status !== 200 || code) {
    const error = unwanted(name, answer.status, code, ADVICE.get(code ?? "") ?? USUAL_ADVICE);
    // It may be this key alone that a policy or the store rejects, and that must not hold up other queues.
    if (answer.status === 400 || answer.status === 403) return { result: "later", problem: error.message };
    throw error;
  }
  // Rows are deleted on the strength of this, and a login page or a web console also answers 200.
  if (answer.headers.has("etag") && answer.text.trim() === "") return HELD;
  throw new LazaretError(
    "UNREACHABLE",
    `What answers for ${name} does not confirm uploads as S3 does. Check the endpoint.`,
  );
}
