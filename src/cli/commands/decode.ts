import { createReadStream } from "node:fs";
import { addAbortSignal, type Readable } from "node:stream";
import { LazaretError, messageOf } from "../../errors.js";
import { explain } from "../../message/explain.js";
import { checkSize, decodePasted, examinePaste, MAX_PASTE_BYTES } from "../../message/pastes/paste.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { formatExplanation } from "../explanation.js";
import { configOption, type FormatOptions, formatsOf } from "../formats.js";
import { note, print, printJson } from "../output.js";

export const command: CliCommand<FormatOptions> = {
  configure(command) {
    command
      .description(
        "Explain why a message failed, where it has been and what to try. It connects to nothing. " +
          "Give whole messages, their headers or just x-death: copied from the management UI or rabbitmqadmin, as JSON or NDJSON, " +
          "or as Go, Python, Java, Node, Ruby, PHP or Elixir printed them. Log text around them is skipped.",
      )
      .argument("[file]", 'the pasted text; without it, or with "-", standard input')
      .addOption(configOption());
  },

  examples: [
    "lazaret decode                # then paste, and press Ctrl-D",
    "lazaret decode message.txt",
    "grep x-death worker.log | lazaret decode",
    "lazaret decode messages.ndjson --json | jq '.messages[].failure'",
  ],

  async run([file = "-"], options, { json, signal }) {
    const formats = await formatsOf(options);
    if (file === "-" && process.stdin.isTTY) note("Paste the message or its headers, then press Enter and Ctrl-D.");
    const { messages: pasted, warning } = examinePaste(await read(file, signal), formats);
    if (json)
      printJson({
        messages: pasted.map((message) => decodePasted(message, formats)),
        ...(warning !== null && { warning }),
      });
    else {
      const texts = pasted.map((message, index) => {
        const heading = pasted.length > 1 ? `Message ${index + 1} of ${pasted.length}\n` : "";
        return heading + formatExplanation(explain(decodePasted(message, formats), message.view.queue));
      });
      print(texts.join("\n\n"));
    }
    if (warning === null) return EXIT.done;
    note(warning);
    return EXIT.badInput;
  },
};

/** Stops once past the limit, so that an endless pipe is refused too. */
async function read(file: string, signal: AbortSignal): Promise<string> {
  const input: Readable = file === "-" ? process.stdin : createReadStream(file);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of addAbortSignal(signal, input)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_PASTE_BYTES) break;
    }
  } catch (cause) {
    signal.throwIfAborted();
    const name = file === "-" ? "standard input" : file;
    throw new LazaretError("INVALID_INPUT", `Cannot read ${name}: ${messageOf(cause)}.`, { cause });
  }
  checkSize(size);
  return Buffer.concat(chunks).toString();
}
