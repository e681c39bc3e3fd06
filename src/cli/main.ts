#!/usr/bin/env node
import { COMMANDS } from "./command-list.js";
import { runProgram } from "./program.js";

// Loading the service takes a while, in which a SIGHUP would end it. It reads its config afterwards, so none is missed.
if (process.argv[2] === "serve") process.on("SIGHUP", () => {});

process.exitCode = await runProgram(COMMANDS, process.argv.slice(2));
