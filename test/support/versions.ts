import { isAtLeast } from "../../src/topology/effective.js";

/** Which permission on a name a passive declare takes on this broker. */
export function permissionToCheck(version: string): "none" | "any" | "configure" {
  if (/^4\.(2\.6|3\.0)\b/.test(version)) return "configure";
  return isAtLeast(version, 4, 3) || /^4\.2\.([7-9]|\d\d)/.test(version) ? "any" : "none";
}

/** The configure pattern of a user who may declare nothing, but has to check that the names in `pattern` exist. */
export function configureToCheck(version: string, pattern: string): string {
  return permissionToCheck(version) === "configure" ? pattern : "^$";
}
