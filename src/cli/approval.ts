/** The service has changed nothing, and waits for a second person. It ends a command, with its own exit code. */
export class AwaitsApproval extends Error {
  readonly approval: { id: string; state: string; url: string };

  constructor(approval: AwaitsApproval["approval"]) {
    super(`Nothing was changed yet. A second person has to agree to approval ${approval.id}: ${approval.url}`);
    this.approval = approval;
  }
}
