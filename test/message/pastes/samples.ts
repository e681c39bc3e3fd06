import { readdirSync, readFileSync } from "node:fs";
import { decodePasted, readPaste } from "../../../src/message/pastes/paste.js";

const FOLDER = new URL("../../samples/pastes/", import.meta.url);

export const sample = (name) => readFileSync(new URL(name, FOLDER), "utf8");

export const samplesIn = (folder, ending = ".txt") =>
  readdirSync(new URL(folder, FOLDER))
    .filter((name) => name.endsWith(ending))
    .map((name) => folder + name);

export const decode = (text) => readPaste(text).map((one) => decodePasted(one));
