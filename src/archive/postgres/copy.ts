import pg from "pg";

/** The columns of a row, each in PostgreSQL's binary form. For text and bytea, that is their bytes. */
export type BinaryRow = (Buffer | null)[];

/** After the format's signature and flags comes the length of the rest of its header. */
const HEADER_LENGTH_AT = 15;

/**
 * Runs `copy (…) to stdout (format binary)`. With `pg`, nothing else fetches bytes as they are: a `select` sends them
 * as hex digits, and decoding those takes longer than the query.
 */
export async function copyOut(client: pg.ClientBase, sql: string): Promise<{ rows: BinaryRow[]; rowCount: number }> {
  // The server sends each row as one chunk. The header is a part of the first, and the last only marks the end.
  const chunks: Buffer[] = [];
  // A chunk is a part of a buffer that `pg` goes on to reuse.
  const handleCopyData = ({ chunk }: { chunk: Buffer }): void => void chunks.push(Buffer.from(chunk));
  await new Promise<void>((resolve, reject) => {
    const query = new pg.Query(sql, (error) => (error ? reject(error) : resolve()));
    client.query(Object.assign(query, { handleCopyData }));
  });
  const rows = chunks
    .slice(0, -1)
    .map((chunk, index) => rowAt(chunk, index > 0 ? 0 : HEADER_LENGTH_AT + 4 + chunk.readUInt32BE(HEADER_LENGTH_AT)));
  return { rows, rowCount: rows.length };
}

/** A row is the number of its columns, and then a length and the bytes of each. A null has the length -1. */
function rowAt(bytes: Buffer, start: number): BinaryRow {
  let at = start + 2;
  return Array.from({ length: bytes.readInt16BE(start) }, () => {
    const length = bytes.readInt32BE(at);
    at += 4 + Math.max(0, length);
    return length === -1 ? null : bytes.subarray(at - length, at);
  });
}
