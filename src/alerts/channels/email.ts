import type { EmailChannelConfig } from "../config.js";
import { type Notice, oneLine, type SendOutcome, textOf } from "./channel.js";

const PORTS = { starttls: 587, implicit: 465, none: 25 };
const SILENCE_MS = 15_000;
/** For a whole attempt, which is many round trips. */
const TIMEOUT_MS = 60_000;
const MAX_SUBJECT = 200;
const MAX_LINE = 3000;

/** What nodemailer adds to an error. */
interface SmtpError extends Error {
  code?: string;
  command?: string;
  response?: string;
  responseCode?: number;
}

/** Makes one attempt to send a notice by SMTP, as plain text. It never fails. */
export async function sendEmail(
  channel: EmailChannelConfig,
  notice: Notice,
  signal?: AbortSignal,
): Promise<SendOutcome> {
  const { host, tls, port = PORTS[tls], user, password, to } = channel;
  const name = `Channel "${channel.name}"`;
  try {
    const { createTransport } = await import("nodemailer");
    const transport = createTransport({
      host,
      port,
      secure: tls === "implicit",
      requireTLS: tls === "starttls",
      ignoreTLS: tls === "none",
      auth: user === undefined ? undefined : { user, pass: password },
      connectionTimeout: SILENCE_MS,
      greetingTimeout: SILENCE_MS,
      socketTimeout: SILENCE_MS,
    });
    const deadline = AbortSignal.timeout(TIMEOUT_MS);
    const { rejected } = await transport.sendMail({
      ...mailOf(channel, notice),
      signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
    });
    if (rejected.length === 0) return { result: "sent" };
    // Another attempt would repeat the mail for those who have it.
    const error = `${name} reached only ${to.length - rejected.length} of its ${to.length} recipients. The server refused ${rejected.join(", ")}.`;
    return { result: "refused", error };
  } catch (error) {
    return outcomeOf(name, error as SmtpError);
  }
}

/** The subject is the only header with untrusted text. The mails of one alert form a thread. */
function mailOf({ from, to }: EmailChannelConfig, notice: Notice) {
  const { title, lines } = textOf(notice);
  const idOf = (id: string): string => `<lazaret-${id}@${from.split("@")[1]}>`;
  const [messageId, first] = [idOf(notice.id), idOf(`${notice.alert.id}-firing`)];
  const paragraphs = [title, ...lines].map((line) => oneLine(line, MAX_LINE));
  return {
    from: { name: "Lazaret", address: from },
    to,
    // A mail program would decode "=?…?=" as an encoded word.
    subject: oneLine(title.replaceAll("=?", "= ?"), MAX_SUBJECT),
    text: `${[...paragraphs, ...(notice.link ? [`Open in Lazaret: ${notice.link}`] : [])].join("\n\n")}\n`,
    messageId,
    ...(messageId !== first && { inReplyTo: first, references: first }),
    headers: { "Auto-Submitted": "auto-generated" },
  };
}

/** A reply of 5xx is permanent, and any other failure may pass. A reply's text is left out, since it may repeat the login. */
function outcomeOf(name: string, { code, command, message, response = "", responseCode }: SmtpError): SendOutcome {
  if (!responseCode) {
    return { result: "retry", error: `${name} cannot be reached: ${whyUnreachable(code, message)}`, afterMs: 0 };
  }
  const status = /^\d{3}[ -]([245]\.\d{1,3}\.\d{1,3})\s/.exec(response)?.[1];
  const answered = `${name} answered SMTP ${responseCode}${status ? ` (${status})` : ""}.`;
  if (responseCode < 500) return { result: "retry", error: `${answered} It is busy or down.`, afterMs: 0 };
  return { result: "refused", error: `${answered} ${adviceOn(code, command, responseCode)}` };
}

function whyUnreachable(code: string | undefined, message: string): string {
  if (/certificate/i.test(message)) {
    return "its certificate is not trusted, or is for another host. To trust a private CA, set NODE_EXTRA_CA_CERTS.";
  }
  const why = code === "ETIMEDOUT" ? "no answer in time" : code === "EDNS" ? "its host is unknown" : "no connection";
  return `${why}. Check its "host", "port" and "tls", and the network.`;
}

function adviceOn(code: string | undefined, command: string | undefined, responseCode: number): string {
  if (code === "ETLS") return 'It does not offer STARTTLS. Check its "port" and "tls".';
  if (code === "EAUTH" || responseCode === 530) return 'Check its "user" and "password".';
  if (command === "MAIL FROM") return 'It refuses the sender. Check its "from".';
  if (command === "RCPT TO") return 'It refuses every recipient. Check its "to".';
  return "It refuses the mail. The server's log may say why.";
}
