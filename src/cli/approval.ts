/** The service has changed nothing, and waits for a second person. It ends a command, with its own exit code. */
export class PendingApproval extends Error {
  readonly approval: { id: string; state: string; url: string };

  constructor(approval: PendingApproval["approval"]) {
    super(`Nothing was changed yet. A second person has to agree to approval ${approval.id}: ${approval.url}`);
    this.approval = approval;
  }
}
