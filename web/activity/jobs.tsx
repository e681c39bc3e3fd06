import type { ReactNode } from "react";
import type { ApiJobPage } from "../../src/server/schemas/jobs";
import { usePages } from "../api/read";
import { diedAgainText, JobBadge } from "../replay/job-state";
import { href } from "../route";
import { figure } from "../ui/figures";
import { Empty, Loaded, More } from "../ui/states";
import { Ago } from "../ui/time";

export function Jobs(): ReactNode {
  const pages = usePages<ApiJobPage>("jobs");
  const jobs = pages.data?.pages.flatMap((page) => page.jobs) ?? [];
  return (
    <Loaded query={pages}>
      {() =>
        jobs.length === 0 ? (
          <Empty title="Nothing has been replayed yet.">
            <p>
              A replay starts from <a href={href("/failures")}>a queue's failures</a>.
            </p>
          </Empty>
        ) : (
          <>
            <table className="rows">
              <thead>
                <tr>
                  <th>Replay</th>
                  <th>State</th>
                  <th className="number">Replayed</th>
                  <th className="number">Died again</th>
                  <th className="number">Started</th>
                </tr>
              </thead>
              <tbody>
                {jobs.map((job) => (
                  <tr key={job.id}>
                    <td className="lead fill">
                      <a href={href("/job", { id: job.id })}>
                        Replay {job.id} from {job.queue}
                      </a>
                      <small>by {job.actor}</small>
                    </td>
                    <td>
                      <JobBadge job={job} />
                    </td>
                    <td className="number" data-label="Replayed">
                      {figure(job.report?.replayed ?? 0)} of {figure(job.progress.total)}
                    </td>
                    <td className="number" data-label="Died again">
                      {diedAgainText(job)}
                    </td>
                    <td className="number">
                      <Ago at={job.startedAt} />
                    </td>
                  </tr>
                ))}
              </tbody>
            </table>
            <More pages={pages} />
          </>
        )
      }
    </Loaded>
  );
}
