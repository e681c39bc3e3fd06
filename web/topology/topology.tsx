import { type ReactNode, useMemo, useState } from "react";
import { fixCommandOf, foldFindings } from "../../src/audit/display";
import type { ApiAudit } from "../../src/server/schemas/audit";
import { useRead } from "../api/read";
import { useSession } from "../api/session";
import { href, replace, useRoute } from "../route";
import { Code } from "../ui/code";
import { Copy } from "../ui/copy";
import { counted, figure } from "../ui/figures";
import { Page, Panel } from "../ui/page";
import { Badge, Empty, Loaded, Notice, type Tone } from "../ui/states";
import { Ago } from "../ui/time";
import { around, isSought, partsOf, type Routes, withoutDefaultExchange } from "./parts";
import { RouteGraph } from "./routes";

const AUDIT_MS = 10_000;
const BATCH = 20;
/** Laying out more takes seconds, and nobody could read it. */
const MAX_NODES = 150;
const TONES: Record<ApiAudit["findings"][number]["severity"], Tone> = { error: "bad", warning: "warn", info: "plain" };

export function Topology(): ReactNode {
  const { vhosts } = useSession();
  const { vhost = vhosts[0], queue = "" } = useRoute().params;
  const query = useRead<ApiAudit>("audit", { vhost }, () => AUDIT_MS);
  const summary = query.data?.summary;
  const about =
    summary &&
    `${counted(summary.queues, "queue")} in vhost ${vhost} · ${counted(summary.error, "error")} · ${counted(summary.warning, "warning")}`;
  const actions = (
    <>
      <input
        aria-label="Find a queue"
        placeholder="Find a queue"
        value={queue}
        onChange={(event) => replace("/topology", { vhost, queue: event.target.value })}
      />
      {vhosts.length > 1 && (
        <select
          aria-label="Vhost"
          value={vhost}
          onChange={(event) => replace("/topology", { vhost: event.target.value })}
        >
          {vhosts.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </>
  );
  return (
    <Page title="Topology" about={about} actions={actions}>
      <Loaded query={query}>
        {(audit) => (
          <>
            {audit.stale && (
              <Notice tone="warn">
                This is how things stood <Ago at={audit.at} />, when the management API last answered.
              </Notice>
            )}
            <div className="columns topology">
              <Graphs graph={audit.graph} sought={queue} />
              <Findings audit={audit} sought={queue} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Batched<Item>({ items, children }: { items: Item[]; children(shown: Item[]): ReactNode }): ReactNode {
  const [count, setCount] = useState(BATCH);
  return (
    <>
      {children(items.slice(0, count))}
      {items.length > count && (
        <div className="more">
          <button type="button" onClick={() => setCount(count + BATCH)}>
            Show more ({figure(items.length - count)} left)
          </button>
        </div>
      )}
    </>
  );
}

function Graphs({ graph, sought }: { graph: Routes; sought: string }): ReactNode {
  const parts = useMemo(() => {
    const routes = withoutDefaultExchange(graph);
    return partsOf(sought ? around(routes, sought) : routes);
  }, [graph, sought]);
  return (
    <Panel title="Dead-letter routes" aside={<span className="quiet">A dashed red route loses messages</span>}>
      {parts.length === 0 && <Empty title={sought ? "No queue has such a name." : "This vhost has no queues yet."} />}
      <Batched items={parts}>
        {(shown) =>
          shown.map((part) =>
            part.nodes.length > MAX_NODES ? (
              <Notice key={part.nodes[0]?.id}>
                {figure(part.nodes.length)} queues and exchanges hang together here. Find a queue to see its routes.
              </Notice>
            ) : (
              <RouteGraph key={part.nodes[0]?.id} routes={part} />
            ),
          )
        }
      </Batched>
    </Panel>
  );
}

function Findings({
  audit: { vhost, findings, notes, graph },
  sought,
}: {
  audit: ApiAudit;
  sought: string;
}): ReactNode {
  const found = foldFindings(findings.filter(({ queue }) => isSought(queue, sought)));
  const isUnknown = sought !== "" && !graph.nodes.some(({ kind, name }) => kind === "queue" && isSought(name, sought));
  const nothing = isUnknown
    ? "No queue has such a name, so no finding is shown."
    : `The audit found no way to lose a message ${sought ? "in the queues with such a name" : "here"}.`;
  return (
    <Panel title="Findings">
      {found.length === 0 && <Empty title={nothing} />}
      <Batched items={found}>
        {(shown) => (
          <ul className="entries findings">
            {shown.map(({ rule, severity, queue, message, fixSummary, fixable, alsoIn }) => (
              <li key={`${rule} ${queue} ${message}`}>
                <p>
                  <Badge tone={TONES[severity]}>{severity}</Badge>{" "}
                  <a href={href("/topology", { vhost, queue })}>{queue}</a> <span className="quiet">{rule}</span>
                </p>
                <p>{message}</p>
                {alsoIn.length > 0 && (
                  <details>
                    <summary>Also found in {counted(alsoIn.length, "other queue")}</summary>
                    <p>{alsoIn.join(", ")}</p>
                  </details>
                )}
                <p>{fixSummary}</p>
                {fixable && <FixCommand finding={{ rule, vhost, queue }} />}
              </li>
            ))}
          </ul>
        )}
      </Batched>
      {found.some(({ fixable }) => fixable) && (
        <p className="quiet padded">
          Run a command with AMQP_URL set to this broker, as a user with the policymaker tag. It shows its plan and asks
          first.
        </p>
      )}
      {notes.map((note) => (
        <p key={note} className="quiet padded">
          {note}
        </p>
      ))}
    </Panel>
  );
}

function FixCommand({ finding }: { finding: Record<"rule" | "vhost" | "queue", string> }): ReactNode {
  const command = fixCommandOf(finding, true);
  return (
    <div>
      <Code label={`Fix for ${finding.rule} in ${finding.queue}`}>{command}</Code>
      <Copy what="the command" text={command} />
    </div>
  );
}
