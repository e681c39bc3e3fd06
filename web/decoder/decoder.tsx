import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { ApiDecoded } from "../../src/server/schemas/decode";
import { send } from "../api/change";
import { Account, Advice } from "../message/account";
import { Journey } from "../message/journey";
import { figure } from "../ui/figures";
import { Page } from "../ui/page";
import { Notice, Problem } from "../ui/states";

const EXAMPLE = `{"x-death": [
  {"queue": "orders", "reason": "rejected", "count": 3, "exchange": "shop",
   "routing-keys": ["order.created"], "time": 1769846400},
  {"queue": "orders.wait", "reason": "expired", "count": 2, "exchange": "orders.retry",
   "routing-keys": ["order.created"], "time": 1769846430}
]}`;

export function Decoder(): ReactNode {
  const [text, setText] = useState("");
  const decode = useMutation({ mutationFn: (text: string) => send<ApiDecoded>("decode", { text }) });
  const { messages = [], found = 0, warning } = decode.data ?? {};
  const showExample = (): void => {
    setText(EXAMPLE);
    decode.mutate(EXAMPLE);
  };
  return (
    <Page title="Decoder" about="Paste from the management UI, a log or a debugger. Nothing is stored.">
      <form
        className="panel stack padded"
        onSubmit={(event) => {
          event.preventDefault();
          decode.mutate(text);
        }}
      >
        <label className="field">
          Headers or messages
          <textarea
            rows={8}
            required
            spellCheck={false}
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </label>
        <Problem error={decode.error} />
        <div className="actions">
          <button type="submit" className="primary">
            {decode.isPending ? "Explaining…" : "Explain"}
          </button>
          <button type="button" className="bare" onClick={showExample}>
            Show an example
          </button>
        </div>
      </form>
      {warning && <Notice tone="warn">{warning}</Notice>}
      {found > messages.length && (
        <Notice tone="warn">
          These are the first {messages.length} of {figure(found)}. <code>lazaret decode</code> explains them all.
        </Notice>
      )}
      {messages.map((account, index) => (
        <div key={index} className="columns">
          <div className="stack">
            <Account account={account} />
            <Advice account={account} />
          </div>
          <Journey steps={account.journey} />
        </div>
      ))}
    </Page>
  );
}
