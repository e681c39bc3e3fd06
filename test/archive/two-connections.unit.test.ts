import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { listActions, recordAction } from "../../src/archive/actions.js";
import { tempFolder } from "../support/folder.js";
import { opened } from "./support.js";

test.each([false, true])(
  "a process that has one file open twice can write through both (large: %s)",
  async (isLarge) => {
    const path = join(tempFolder(), "lazaret.db");
    const [one, other] = [await opened(path), await opened(path)];
    const write = (archive, actor) =>
      archive.write(
        async (trx) => {
          await setImmediate();
          await recordAction(trx, { actor, kind: "edit" });
        },
        { isLarge: isLarge && archive === one },
      );
    await Promise.all([write(one, "ann"), write(other, "bob"), write(one, "cy")]);
    expect((await listActions(other)).actions.map(({ actor }) => actor)).toEqual(["cy", "bob", "ann"]);
  },
);
