import type { ComponentProps, ReactNode } from "react";
import { href } from "../route";

interface MessageLinkProps extends Pick<ComponentProps<"a">, "ref" | "onClick"> {
  /** Lazaret's id of the message. Without one, there is no page to link to. */
  id: string | null;
  /** The id that its publisher gave it. */
  messageId: string | null;
}

export function MessageLink({ id, messageId, ...anchor }: MessageLinkProps): ReactNode {
  if (id === null) return <span>{messageId || "No id"}</span>;
  return (
    <a href={href("/message", { id })} {...anchor}>
      {messageId || `No id (${id})`}
    </a>
  );
}
