import { z } from "zod";
import { parseDuration } from "../duration.js";
import { messageOf } from "../errors.js";

// No message here quotes a channel's URL or key: they are secrets.

export const SEVERITIES = ["warning", "error", "critical"] as const;

export type AlertSeverity = (typeof SEVERITIES)[number];

/** Written with its unit, such as "5m". Parsed, it is milliseconds. */
function duration(preset: string): z.ZodPrefault<z.ZodType<number, unknown>> {
  const parse = (value: unknown, context: z.RefinementCtx): number => {
    try {
      return parseDuration(value, "It");
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
      return z.NEVER;
    }
  };
  return z.unknown().transform(parse).prefault(preset);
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

const rulesSchema = z.strictObject({
  open: rule({ on: true, for: "0s", severity: "error" }, { ...scope, above: count.default(0) }),
  rate: rule(
    { on: false, for: "0s", severity: "error" },
    { ...scope, above: count.default(100), within: timespan("5m") },
  ),
  age: rule({ on: false, for: "0s", severity: "warning" }, { ...scope, above: duration("24h") }),
  newGroup: rule({ on: false, for: "0s", severity: "warning" }, { ...scope, within: timespan("1h") }),
  requeueStorm: rule(
    { on: false, for: "1m", severity: "error" },
    { ...scope, perSecond: z.number().positive().default(10), timesAcks: z.number().min(1).default(10) },
  ),
  noConsumer: rule({ on: false, for: "5m", severity: "error" }, { ...scope, above: count.default(0) }),
  stuck: rule({ on: false, for: "5m", severity: "error" }, scope),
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
  url: secretUrl,
  minSeverity: z.enum(SEVERITIES).default("warning"),
};

const channelSchema = z
  .discriminatedUnion("type", [
    z.strictObject({ type: z.literal("slack"), ...channel }),
    z.strictObject({
      type: z.literal("pagerduty"),
      ...channel,
      routingKey: z.string().regex(/^\S{32}$/, "It must be the 32 characters of an Events API v2 integration key."),
    }),
    z.strictObject({
      type: z.literal("webhook"),
      ...channel,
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
    .max(20)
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
export type RulesConfig = AlertsConfig["rules"];
export type RuleName = keyof RulesConfig;
