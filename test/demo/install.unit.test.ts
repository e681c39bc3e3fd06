import { expect, test } from "vitest";
import { chooseSource, type Machine } from "../../src/demo/broker/install.js";

const everything: Machine = {
  platform: "linux",
  root: true,
  cached: "/cache/rabbitmq",
  conda: "/bin/micromamba",
  installed: "/usr/lib/rabbitmq/bin",
  packager: "apt-get",
};

test("sources are tried in order: cache, conda-forge, installed, Debian", () => {
  const machine = { ...everything };
  expect(chooseSource(machine)).toEqual({ kind: "cached", prefix: "/cache/rabbitmq" });
  machine.cached = undefined;
  expect(chooseSource(machine)).toEqual({ kind: "conda", tool: "/bin/micromamba" });
  machine.conda = undefined;
  expect(chooseSource(machine)).toEqual({ kind: "installed", scripts: "/usr/lib/rabbitmq/bin" });
  machine.installed = undefined;
  expect(chooseSource(machine)).toEqual({ kind: "debian" });
});

test.each<[Machine, string]>([
  [{ platform: "linux", root: false, packager: "apt-get" }, "sudo apt-get install rabbitmq-server"],
  [{ platform: "linux", root: true, packager: "dnf" }, "sudo dnf install rabbitmq-server"],
  [{ platform: "darwin", root: false }, "brew install micromamba"],
  [{ platform: "linux", root: true }, "Install micromamba or RabbitMQ"],
  [{ ...everything, platform: "win32" }, "wsl --install"],
])("with no source, %j is told: %s", (machine, line) => {
  expect(() => chooseSource(machine)).toThrow(line);
});
