import { once } from "node:events";
import { text } from "node:stream/consumers";
import { SMTPServer } from "smtp-server";
import { onTestFinished } from "vitest";

export const LOGIN = { user: "lazaret", password: "hunter2" };

const reply = (responseCode: number, message: string) => Object.assign(new Error(message), { responseCode });

/** A loopback SMTP server. It refuses a recipient such as "550@example.com" with that code. */
export async function mailServer(options: object = {}) {
  const mails: { raw: string; to: string[]; secure: boolean; user?: string }[] = [];
  const logins: string[] = [];
  const server = new SMTPServer({
    authOptional: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth({ username, password }, _, done) {
      logins.push(username);
      if (password === LOGIN.password) done(null, { user: username });
      else done(reply(535, `${password} is wrong`));
    },
    onRcptTo: ({ address }, _, done) => done(/^\d/.test(address) ? reply(Number.parseInt(address, 10), "No") : null),
    async onData(stream, { envelope, secure, user }, done) {
      mails.push({ raw: await text(stream), to: envelope.rcptTo.map(({ address }) => address), secure, user });
      done();
    },
    ...options,
  });
  // A client that rejects the certificate hangs up.
  server.on("error", () => {});
  const listener = server.listen(0, "127.0.0.1");
  await once(listener, "listening");
  onTestFinished(() => new Promise<void>((closed) => server.close(closed)));
  const { port } = listener.address();
  const channel = { type: "email", host: "127.0.0.1", port, from: "lazaret@example.com", to: "ops@example.com" };
  return { mails, logins, channel, plain: { ...channel, tls: "none" } };
}
