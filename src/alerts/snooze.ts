import type { NewAction } from "../archive/actions.js";
import { getAlert } from "../archive/alerts.js";
import type { Archive } from "../archive/database.js";
import { cutSnoozeShort, saveSnooze } from "../archive/snoozes.js";
import { authorize, type Caller, maySee, roleOn } from "../auth/caller.js";
import { parseDuration } from "../duration.js";
import { LazaretError } from "../errors.js";
import { type Alert, parseAlert } from "./alert.js";
import { snoozeKeyOf } from "./snoozes.js";

const LONGEST_SNOOZE_MS = 30 * 86_400_000;

/** Sends nothing of this alert, or of later ones of its rule and subject, for a duration such as "4h". The caller must give a reason. */
export async function snoozeAlert(archive: Archive, caller: Caller, id: string, duration: string): Promise<Alert> {
  const alert = await alertToSnooze(archive, caller, id);
  const { name: actor, reason } = caller;
  if (reason === undefined)
    throw new LazaretError("INVALID_INPUT", 'A snooze needs a reason. Give one with the option "reason".');
  const ms = parseDuration(duration, 'The option "duration"');
  if (ms < 1000 || ms > LONGEST_SNOOZE_MS) {
    throw new LazaretError("INVALID_INPUT", "A snooze lasts for at least 1s and at most 30d.");
  }
  if (alert.endedAt !== null) throw new LazaretError("INVALID_INPUT", "That alert has ended, so it cannot be snoozed.");
  const startedAt = Date.now();
  const endsAt = startedAt + ms;
  const action = actionOf("snooze", caller, alert);
  const detail = { ...action.detail, until: new Date(endsAt).toISOString() };
  await saveSnooze(archive, snoozeKeyOf(alert), { startedAt, endsAt, actor, reason }, { ...action, detail });
  return alert;
}

/** Ends the snooze of an alert's rule and subject, if there is one. An alert that still fires is then sent again. */
export async function endSnooze(archive: Archive, caller: Caller, id: string): Promise<Alert> {
  const alert = await alertToSnooze(archive, caller, id);
  await cutSnoozeShort(archive, snoozeKeyOf(alert), actionOf("end-snooze", caller, alert));
  return alert;
}

export function maySnooze(caller: Caller, alert: Alert): boolean {
  return alert.vhost !== null && roleOn(caller, alert) === "operator";
}

async function alertToSnooze(archive: Archive, caller: Caller, id: string): Promise<Alert> {
  const content = /^[\da-f-]{36}$/.test(id) ? await getAlert(archive, id) : undefined;
  const alert = content === undefined ? undefined : parseAlert(content);
  if (!alert || !maySee(caller, alert)) throw new LazaretError("NOT_FOUND", "There is no alert with that id.");
  authorize(caller, "operator", alert);
  if (alert.vhost === null) {
    throw new LazaretError("INVALID_INPUT", "Only an alert about a queue or a vhost can be snoozed.");
  }
  return alert;
}

function actionOf(kind: string, caller: Caller, { id, rule, vhost, queue }: Alert): NewAction {
  return { actor: caller, kind, vhost: vhost ?? undefined, queue: queue ?? undefined, detail: { alert: id, rule } };
}
