// Runs the jobs of one vhost until it is killed. Arguments: the built src, the archive, the vhost and its URL.
import { pathToFileURL } from "node:url";

const [dist, db, vhost, url] = process.argv.slice(2);
const { openArchive } = await import(pathToFileURL(`${dist}/archive/database.js`));
const { JobRunner } = await import(pathToFileURL(`${dist}/jobs/runner.js`));

new JobRunner({ archive: await openArchive(db), brokers: new Map([[vhost, { url }]]), onError: console.error }).start();
