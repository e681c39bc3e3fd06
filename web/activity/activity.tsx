import type { ReactNode } from "react";
import { go, useRoute } from "../route";
import { Choice } from "../ui/choice";
import { Page, Panel } from "../ui/page";
import { ActionLog } from "./action-log";
import { AlertHistory } from "./alerts";
import { Jobs } from "./jobs";
import { Rules } from "./rules";

const TABS = [
  ["jobs", "Replays"],
  ["rules", "Rules"],
  ["alerts", "Alerts"],
  ["log", "Action log"],
] as const;
const VIEWS = { jobs: Jobs, rules: Rules, alerts: AlertHistory, log: ActionLog };

export function Activity(): ReactNode {
  const { params } = useRoute();
  const [tab, title] = TABS.find(([tab]) => tab === params.tab) ?? TABS[0];
  const View = VIEWS[tab];
  return (
    <Page
      title="Activity"
      actions={<Choice label="Show" options={TABS} value={tab} onChange={(tab) => go("/activity", { tab })} />}
    >
      <Panel title={title}>
        <View />
      </Panel>
    </Page>
  );
}
