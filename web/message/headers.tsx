import type { ReactNode } from "react";
import type { ApiContent } from "../../src/server/schemas/messages";
import { Panel } from "../ui/page";
import { Empty } from "../ui/states";

/** A stack in a header would push all the others out of sight. */
const FOLDED_CHARS = 160;

export function Headers({ headers, title = "Headers" }: Pick<ApiContent, "headers"> & { title?: string }): ReactNode {
  return (
    <Panel title={title}>
      {headers.length === 0 ? (
        <Empty title="It has none." />
      ) : (
        <table className="pairs">
          <thead>
            <tr>
              <th className="key">Name</th>
              <th className="type">Type</th>
              <th>Value</th>
            </tr>
          </thead>
          <tbody>
            {headers.map(({ name, depth, type, value, base64 }, index) => (
              <tr key={index}>
                <td style={{ paddingLeft: 14 + Math.min(depth, 6) * 12 }}>{name}</td>
                <td className="quiet">{base64 ? `${type}, base64` : type}</td>
                <td>
                  {value && value.length > FOLDED_CHARS ? (
                    <details>
                      <summary>{value.slice(0, 40)}…</summary>
                      {value}
                    </details>
                  ) : (
                    value
                  )}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Panel>
  );
}
