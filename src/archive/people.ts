import type { Archive, Writing } from "./database.js";

/** The name that a person has, or else would get: `preferred`, with a part of their id if somebody else has that. */
export async function nameOfPerson(trx: Writing, id: string, preferred: string): Promise<string> {
  const rows = await trx
    .selectFrom("people")
    .selectAll()
    .where((eb) => eb("id", "=", id).or("name", "=", preferred))
    .execute();
  return rows.find((row) => row.id === id)?.name ?? (rows.length > 0 ? `${preferred}#${id.slice(0, 12)}` : preferred);
}

/** Gives a person's name, which is theirs for good from the first call. */
export function keepPerson(archive: Archive, id: string, preferred: string): Promise<string> {
  return archive.write(async (trx) => {
    const name = await nameOfPerson(trx, id, preferred);
    await trx
      .insertInto("people")
      .values({ id, name })
      .onConflict((conflict) => conflict.column("id").doNothing())
      .execute();
    return name;
  });
}
