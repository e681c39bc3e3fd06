/** By the text of the error, since those of pg, OpenSSL and PgBouncer share no codes. The first match counts. */
const ADVICE: readonly (readonly [problem: RegExp, advice: string])[] = [
  [
    /self.signed certificate|unable to (verify the first|get (local )?issuer) certificate|certificate signature failure/,
    "The server's certificate is not trusted, and sslmode=require checks it as verify-full does. " +
      "Add sslrootcert=FILE to the URL, with the certificate of the CA that signed it.",
  ],
  [/does not match certificate/, "Give the host in the URL the name that the server's certificate has."],
  [/certificate (has expired|is not yet valid)/, "Renew the server's certificate, or set this machine's clock."],
  [/does not support SSL/, "Turn on TLS in the server, or take sslmode out of the URL."],
  [
    /pg_hba\.conf.*(no encryption|SSL off)/,
    "If the server demands TLS, add sslmode=verify-full to the URL. Otherwise check its pg_hba.conf.",
  ],
  [
    /unsupported startup parameter/i,
    "A pooler such as PgBouncer refuses this setting. Take it out of the URL, and set it on the login, " +
      'as in "alter role NAME set search_path = SCHEMA".',
  ],
];
const USUAL_ADVICE = "Check that PostgreSQL runs and has room, and that the URL's login may use this database.";

/** What to do about an error from PostgreSQL or from the connection to it. */
export function adviceFor(problem: string): string {
  return ADVICE.find(([pattern]) => pattern.test(problem))?.[1] ?? USUAL_ADVICE;
}
