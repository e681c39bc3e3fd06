/** What one request may ask for. docs/api.md states them. */
export const LIMITS = {
  requestBytes: 512 * 1024,
  /** Of a request that carries an edited body. */
  editBytes: 4 * 2 ** 20,
  pasteChars: 128 * 1024,
  pastedMessages: 50,
  whereChars: 4000,
  searchChars: 1000,
  /** How long a filter may run without a break. */
  filterMs: 250,
  page: 200,
  ids: 10_000,
  /** Of the ids in the `idRanges` of a discard. */
  rangedIds: 1_000_000,
  groups: 500,
  /** Of a body in a message's own view, and in a list. */
  bodyBytes: 2 ** 20,
  previewChars: 300,
  lookMessages: 10_000,
  lookBytes: 32 * 2 ** 20,
  lookMs: 20_000,
  lookKeptMs: 15 * 60_000,
  /** Scans in progress, and streams of progress, for one token. */
  scans: 6,
  streams: 20,
} as const;
