import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";

test("a folder and standard input make one topology, and a finding gives its file and line", async () => {
  const folder = await tempFolder();
  mkdirSync(join(folder, "queues"));
  const file = join(folder, "queues", "parcels.yaml");
  writeFileSync(file, `# Parcels\n${readFileSync("test/samples/topologies/format-operator.yaml")}`);
  writeFileSync(join(folder, "package.json"), '{"name": "shop"}');
  writeFileSync(join(folder, "deployment.yaml"), "{{- if .Values.on }}\na: b\nc: d\n");
  const { code, stdout } = await cli(["audit", "--definitions", folder, "-"], {
    input: "apiVersion: rabbitmq.com/v1beta1\nkind: Exchange\nspec:\n  name: parcels.dlx\n",
  });
  expect(stdout).toContain(`error dlx-routes-nowhere at ${file}:2`);
  expect(code).toBe(1);
});
