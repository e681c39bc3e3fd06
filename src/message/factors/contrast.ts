/** A number of failed messages, and a number of those that they are compared with. */
export interface MatchCounts {
  failed: number;
  compared: number;
}

/**
 * How strongly a condition sets the failed messages apart: the log-likelihood ratio of two different shares against one
 * common share. It is 0 unless the share of the failed is twice the other, or 30 points above it.
 */
export function contrast(hits: MatchCounts, all: MatchCounts): number {
  const [share, otherShare] = [hits.failed / all.failed, hits.compared / all.compared];
  if (!(share - otherShare >= (share >= 2 * otherShare ? 0.1 : 0.3))) return 0;
  const together = logLikelihood(hits.failed + hits.compared, all.failed + all.compared);
  return logLikelihood(hits.failed, all.failed) + logLikelihood(hits.compared, all.compared) - together;
}

function logLikelihood(hits: number, count: number): number {
  const term = (part: number): number => (part === 0 ? 0 : part * Math.log(part / count));
  return term(hits) + term(count - hits);
}
