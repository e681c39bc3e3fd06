import { z } from "zod";
import { scopeKeys } from "../auth/scope-schema.js";
import { parseDuration } from "../duration.js";
import { messageOf } from "../errors.js";

// No message here quotes a channel's URL, key or password: they are secrets.

export const SEVERITIES = ["warning", "error", "critical"] as const;

export type AlertSeverity = (typeof SEVERITIES)[number];

/** Written with its unit, such as "5m". Parsed, it is milliseconds. */
const anyDuration = z.unknown().transform((value, context): number => {
  try {
    return parseDuration(value, "It");
  } catch (error) {
    context.addIssue({ code: "custom", message: messageOf(error) });
    return z.NEVER;
  }
});

function duration(preset: string): z.ZodPrefault<z.ZodType<number, unknown>> {
  return anyDuration.prefault(preset);
}

const timespan = (preset: string): ReturnType<typeof duration> =>
  duration(preset).refine((ms) => ms > 0 && ms <= 86_400_000, "It must be more than 0s and at most 24h.");

const count = z.number().int().min(0);

/** Queue names, in which `*` stands for any text. */
const names = z.array(z.string().min(1).max(255));

/** A rule is written as `false`, `true` or its settings. Naming it turns it on. */
function rule<Shape extends z.ZodRawShape>(
  preset: { on: boolean; for: string; severity: AlertSeverity },
  shape: Shape,
) {
  const settings = z.strictObject({
    enabled: z.boolean().default(true),
    /** How long the condition must hold before the alert starts. */
    for: duration(preset.for),
    severity: z.enum(SEVERITIES).default(preset.severity),
    ...shape,
  });
  const expand = (value: unknown): unknown => (typeof value === "boolean" ? { enabled: value } : (value ?? {}));
  return z.preprocess(expand, settings).prefault(preset.on);
}

const scope = { queues: names.default(["*"]), ignore: names.default([]) };

/** Other settings for some queues. `thresholds` are those of the rule's own settings that may differ. */
function overrides<Shape extends z.ZodRawShape>(thresholds: Shape) {
  const override = z.strictObject({
    ...scopeKeys,
    enabled: z.boolean().optional().describe("Whether the rule looks at these queues"),
    for: anyDuration.optional().describe("How long the condition must hold in these queues before the alert starts"),
    severity: z.enum(SEVERITIES).optional().describe("The severity of these queues' alerts"),
    ...thresholds,
  });
  const hasScope = (given: object): boolean => "vhosts" in given || "queues" in given;
  return z
    .array(override.refine(hasScope, 'It must have "vhosts" or "queues", to say which queues it is for.'))
    .max(200)
    .default([])
    .describe("Other settings for some queues, of which the first that matches a queue applies");
}

const ABOVE = "The threshold for these queues";
const countOverrides = overrides({ above: count.optional().describe(ABOVE) });
const perSecond = z.number().positive();
const timesAcks = z.number().min(1);

const rulesSchema = z.strictObject({
  open: rule(
    { on: true, for: "0s", severity: "error" },
    { ...scope, above: count.default(0), overrides: countOverrides },
  ),
  rate: rule(
    { on: false, for: "0s", severity: "error" },
    { ...scope, above: count.default(100), within: timespan("5m"), overrides: countOverrides },
  ),
  age: rule(
    { on: false, for: "0s", severity: "warning" },
    { ...scope, above: duration("24h"), overrides: overrides({ above: anyDuration.optional().describe(ABOVE) }) },
  ),
  newGroup: rule(
    { on: false, for: "0s", severity: "warning" },
    { ...scope, within: timespan("1h"), overrides: overrides({}) },
  ),
  requeueStorm: rule(
    { on: false, for: "1m", severity: "error" },
    {
      ...scope,
      perSecond: perSecond.default(10),
      timesAcks: timesAcks.default(10),
      overrides: overrides({
        perSecond: perSecond.optional().describe("The least redeliveries a second for these queues"),
        timesAcks: timesAcks.optional().describe("The least redeliveries for each ack in these queues"),
      }),
    },
  ),
  noConsumer: rule(
    { on: false, for: "5m", severity: "error" },
    { ...scope, above: count.default(0), overrides: countOverrides },
  ),
  stuck: rule({ on: false, for: "5m", severity: "error" }, { ...scope, overrides: overrides({}) }),
  brokerUnreachable: rule({ on: true, for: "1m", severity: "critical" }, {}),
  archiveUnreachable: rule({ on: true, for: "1m", severity: "critical" }, {}),
  readingStopped: rule({ on: true, for: "0s", severity: "critical" }, {}),
});

export const RULE_NAMES = rulesSchema.keyof().options;

const secretUrl = z.string().refine((text) => {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url !== undefined && /^https?:$/.test(url.protocol) && url.username === "" && url.password === "";
}, "It must be an http:// or https:// URL, without a user or password.");

const channel = {
  /** Stands for the channel in logs, metrics and the API. Default: its type. */
  name: z
    .string()
    .regex(/^[\w.-]{1,64}$/, 'It must be up to 64 letters, digits, ".", "-" or "_".')
    .optional(),
  minSeverity: z.enum(SEVERITIES).default("warning"),
  ...scopeKeys,
  outages: z
    .boolean()
    .default(true)
    .describe("Whether it is told when the archive, or one of its vhosts, is unreachable"),
};

const httpChannel = { ...channel, url: secretUrl };

const address = z
  .email({ pattern: z.regexes.html5Email, error: 'It must be one address, such as "ops@example.com", without a name.' })
  .max(254);

const emailChannel = z
  .strictObject({
    type: z.literal("email"),
    ...channel,
    host: z
      .string()
      .regex(
        /^(?:[\w.-]{1,253}|[\da-f]*:[\da-f]*:[\da-f:.]+)$/i,
        "It must be a host name or an IP address, without a scheme or a port.",
      )
      .describe("The SMTP server's name or address"),
    port: z
      .number()
      .int()
      .min(1)
      .max(65_535)
      .optional()
      .describe('The SMTP server\'s port. Default: 587, 465 or 25, by "tls"'),
    tls: z
      .enum(["starttls", "implicit", "none"])
      .default("starttls")
      .describe("Whether the connection is encrypted after STARTTLS, from its start, or not at all"),
    user: z.string().min(1).optional().describe("The user for the SMTP server's login"),
    password: z.string().min(1).optional().describe("The password for the SMTP server's login"),
    from: address.describe("The sender's address"),
    to: z
      .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(address).min(1).max(50))
      .describe("The address, or the addresses, that get the alerts"),
  })
  .refine(
    ({ user, password }) => (user === undefined) === (password === undefined),
    'Give both "user" and "password", or neither.',
  )
  .refine(
    ({ user, tls }) => user === undefined || tls !== "none",
    'A login needs TLS, or the password would be sent in the clear. Set "tls" to "starttls" or "implicit".',
  );

const channelSchema = z
  .discriminatedUnion("type", [
    z.strictObject({ type: z.literal("slack"), ...httpChannel }),
    z.strictObject({ type: z.literal("teams"), ...httpChannel }),
    emailChannel,
    z.strictObject({
      type: z.literal("pagerduty"),
      ...httpChannel,
      routingKey: z.string().regex(/^\S{32}$/, "It must be the 32 characters of an Events API v2 integration key."),
    }),
    z.strictObject({
      type: z.literal("webhook"),
      ...httpChannel,
      secret: z
        .string()
        .regex(
          /^(?:whsec_)?(?:[A-Za-z0-9+/]{4}){8,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
          'It must be 24 or more random bytes in base64. Make one with "openssl rand -base64 32".',
        ),
    }),
  ])
  .transform((settings) => ({ ...settings, name: settings.name ?? settings.type }));

/** The config file's `alerts` section. Durations come out as milliseconds. */
export const alertsSchema = z.strictObject({
  channels: z
    .array(channelSchema)
    .max(200)
    .refine(
      (channels) => new Set(channels.map(({ name }) => name)).size === channels.length,
      'Two channels have the same name. Give each its own "name".',
    )
    .default([]),
  rules: rulesSchema.prefault({}),
  /** No rule looks at these queues. */
  ignore: names.default([]),
  /** How long a condition must be seen to be over before its alert ends. It has to outlast the lag of the broker's counts. */
  resolveAfter: duration("1m"),
  /** Past `max` alerts of one rule `within` this time, the rest are sent as one. */
  storm: z.strictObject({ max: count.default(5), within: timespan("10m") }).prefault({}),
  /** Whether to peek at a DLQ that is not archived when its alert starts, to name the top failure. */
  look: z.boolean().default(true),
});

export type AlertsConfig = z.output<typeof alertsSchema>;
export type ChannelConfig = AlertsConfig["channels"][number];
export type EmailChannelConfig = Extract<ChannelConfig, { type: "email" }>;
export type HttpChannelConfig = Exclude<ChannelConfig, EmailChannelConfig>;
export type RulesConfig = AlertsConfig["rules"];
export type RuleName = keyof RulesConfig;
