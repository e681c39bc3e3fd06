import { openArchive } from "../../dist/archive/database.js";
import { groupHistograms, listGroups } from "../../dist/archive/overview.js";
import { LAZARET } from "../../dist/auth/caller.js";
import { show } from "../../dist/message/shown.js";
import { archiveQueue } from "../../dist/operations/archiver/archive-queue.js";
import { Operations } from "../../dist/operations/operations.js";
import { median } from "../harness/rounds.mjs";
import { timed } from "../harness/timed.mjs";

const PLACE = { vhost: "/", queue: "orders.dlq" };

export async function ingest({ url, count, db }) {
  const archive = await openArchive(db);
  const figures = await timed(async () => {
    const { archived } = await archiveQueue(archive, { url }, PLACE.queue);
    if (archived !== count) throw new Error(`Archived ${archived} of ${count}`);
  });
  await archive.close();
  return figures;
}

/** The median time of the two reads behind the console's list of failures. Each page is another group's. */
export async function read({ db }) {
  const archive = await openArchive(db);
  const operations = new Operations({ brokers: new Map(), archive }, LAZARET);
  const times = { groups: [], page: [] };
  for (const { id } of await listGroups(archive, PLACE)) {
    const groups = await timed(async () => {
      const ids = (await listGroups(archive, PLACE)).map((group) => group.id);
      await groupHistograms(archive, { ...PLACE, groups: ids, since: Date.now() - 86_400_000 });
    });
    const page = await timed(async () => {
      const request = { ...PLACE, selection: { group: [id], limit: 50 } };
      const { messages } = await operations.page(request, new AbortController().signal);
      if (messages.length === 0) throw new Error("An empty page");
      JSON.stringify(messages.map(({ examined }) => show(examined, 65_536)));
    });
    times.groups.push(groups.ms);
    times.page.push(page.ms);
  }
  await archive.close();
  return { groupsMs: median(times.groups), pageMs: median(times.page) };
}
