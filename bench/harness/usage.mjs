// Loaded before a measured program. At its exit, it reports the process's CPU time and peak memory on descriptor 3.
import { existsSync, readFileSync, writeSync } from "node:fs";

const STATUS = "/proc/self/status";

process.on("exit", () => {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  // On Linux, maxRSS is never less than what the parent held when it started this process.
  const peakKb = existsSync(STATUS) ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, "utf8"))[1]) : maxRSS;
  writeSync(3, JSON.stringify({ cpuMs: (userCPUTime + systemCPUTime) / 1000, peakMb: (peakKb * 1024) / 1e6 }));
});
