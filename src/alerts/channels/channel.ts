import type { Notice } from "../notice.js";

/** A POST of JSON to the channel's URL. */
export interface Post {
  body: string;
  headers?: Record<string, string>;
}

/** How one kind of receiver wants a notice. It only builds the request. */
export interface AlertChannel<Settings> {
  /** The least time between two requests. */
  spacingMs: number;
  /** `now` is the time of this attempt. */
  render(notice: Notice, settings: Settings, now: number): Post;
}
