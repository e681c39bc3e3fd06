import type { ReactNode } from "react";
import type { ApiStop } from "../../src/server/schemas/queues";
import { send, useChange } from "../api/change";
import { useMayOperate, useSession } from "../api/session";
import { counted } from "../ui/figures";
import { Notice, Problem } from "../ui/states";
import { Ago } from "../ui/time";
import { useToast } from "../ui/toast";

/** Failed attempts have stopped the reading of a queue. An operator can allow another. */
export function Stop({ stop: { id, vhost, queue, reader, attempts, since } }: { stop: ApiStop }): ReactNode {
  const isOperator = useMayOperate({ vhost, queue });
  const name = useSession().vhosts.length > 1 ? `${queue} in vhost ${vhost}` : queue;
  const toast = useToast();
  const resume = useChange(
    () => send(`stops/${id}/resume`),
    () => toast(`Resumed for ${name}. If the next attempt fails too, it stops again.`),
  );
  const isArchiver = reader === "archiver";
  const action = isOperator && (
    <button type="button" disabled={resume.isPending} onClick={() => resume.mutate()}>
      {isArchiver ? "Resume archiving" : "Resume looks"}
    </button>
  );
  return (
    <>
      <Notice
        tone="bad"
        title={isArchiver ? `Archiving ${name} has stopped.` : `Looks at ${name} have stopped.`}
        action={action}
      >
        It stopped <Ago at={since} />, after {counted(attempts, "attempt")} broke off. Each brings a message nearer to
        the queue's delivery limit, so dead letters now wait in the broker. Check the link to the broker and the
        process's memory, above all with large messages. {isOperator ? "Then resume." : "An operator can then resume."}
      </Notice>
      <Problem error={resume.error} />
    </>
  );
}
