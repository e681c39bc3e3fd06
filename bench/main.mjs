// `npm run bench -- [section...] [--rounds N] [--scale X] [--against COMMIT]`. docs/performance.md gives the method.
import { cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";

const SECTIONS = [
  "consume",
  "failing",
  "replay",
  "read",
  "archive",
  "scale",
  "stored",
  "large",
  "why",
  "rules",
  "startup",
  "faults",
];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "5" },
    scale: { type: "string", default: "1" },
    against: { type: "string" },
  },
});
const [rounds, scale] = [Number(values.rounds), Number(values.scale)];
if (positionals.some((name) => !SECTIONS.includes(name)) || !(Number.isInteger(rounds) && rounds > 0 && scale > 0)) {
  console.error(`Usage: npm run bench -- [${SECTIONS.join("|")}]... [--rounds 5] [--scale 1] [--against COMMIT]`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}, load ${loadavg()[0]}`);
for (const name of positionals.length > 0 ? positionals : SECTIONS) {
  console.log(`\n## ${name}\n`);
  const section = await import(`./${name}.mjs`);
  await section[name]({ rounds, against: values.against, scaled: (count) => Math.ceil((count * scale) / 100) * 100 });
}
