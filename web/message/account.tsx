import type { ReactNode } from "react";
import type { ApiAccount } from "../../src/server/schemas/failure";
import { Scroller } from "../ui/code";
import { withControlNames } from "../ui/control-names";
import { Panel } from "../ui/page";

export function Facts({ facts }: Pick<ApiAccount, "facts">): ReactNode {
  return (
    <dl className="facts">
      {facts.map(({ label, text }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{text}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Why it failed, for a stored message and a pasted one alike. */
export function Account({ account: { summary, facts, failure } }: { account: ApiAccount }): ReactNode {
  return (
    <Panel title="What happened">
      <p className="padded">{summary}</p>
      <Facts facts={facts} />
      {failure.errorStack && (
        <Scroller label="Stack" kind="code unwrapped">
          <pre>{failure.errorStack}</pre>
        </Scroller>
      )}
    </Panel>
  );
}

export function Advice({
  account: { advice, notes },
  children,
}: {
  account: ApiAccount;
  children?: ReactNode;
}): ReactNode {
  if (advice.length + notes.length === 0 && !children) return null;
  return (
    <Panel title="What to do">
      <div className="stack padded">
        {advice.map(({ text, command }) => (
          <p key={text}>
            {withControlNames(text)} {command && <code className="command">{command}</code>}
          </p>
        ))}
        {children}
        {notes.map((note) => (
          <p key={note} className="quiet">
            {note}
          </p>
        ))}
      </div>
    </Panel>
  );
}
