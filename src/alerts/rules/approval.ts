import { type AlertRule, counted, inQueue } from "./rule.js";

/** A change waits for a second person. The text leaves out the requester's reason, which can quote a message. */
export const approval: AlertRule<unknown> = {
  about: "changes that wait for an approval",
  advice: "Another operator of the queue has to approve or reject it in the console.",
  endsAtOnce: true,
  find: ({ snapshot }) =>
    snapshot.approvals.map(({ id, queue, action, count, requestedBy }) => ({
      ...inQueue(snapshot, queue, `needs an approval: ${requestedBy} asks to ${action} ${counted(count, "message")}`),
      approval: String(id),
    })),
  canObserve: ({ snapshot }) => snapshot.archiveRead,
};
