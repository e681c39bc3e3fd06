// It imports nothing, since the API's schemas, and through them the console, take these from here.

export const APPROVAL_ACTIONS = ["replay", "edit", "discard"] as const;
export type ApprovalAction = (typeof APPROVAL_ACTIONS)[number];

export const APPROVAL_STATES = ["waiting", "approved", "rejected", "withdrawn", "expired", "voided"] as const;
export type ApprovalState = (typeof APPROVAL_STATES)[number];
