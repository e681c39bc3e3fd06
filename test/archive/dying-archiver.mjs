// An archiver that kills itself at its first write of messages: "before" the commit, or "after" it and before any ack.
import { pathToFileURL } from "node:url";

const [dist, url, db, queue, when] = process.argv.slice(2);
const { openArchive } = await import(pathToFileURL(`${dist}/archive/database.js`));
const { archiveQueue } = await import(pathToFileURL(`${dist}/operations/archiver/archive-queue.js`));

const archive = await openArchive(db);
const write = async (work) => {
  const dieIfStored = (result) => result?.archived === undefined || process.kill(process.pid, "SIGKILL");
  const result = await archive.write(async (trx) => {
    const pending = await work(trx);
    if (when === "before") dieIfStored(pending);
    return pending;
  });
  dieIfStored(result);
  return result;
};
await archiveQueue({ ...archive, write }, { url }, queue);
