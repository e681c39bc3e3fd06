import { hasCode, messageOf } from "../../errors.js";
import type { MessageFormats } from "../../message/formats.js";
import { decodePasted, examinePaste, type Paste } from "../../message/pastes/paste.js";
import { Refusal } from "../refusal.js";
import { type Routes, VIEWER } from "../route.js";
import { decoded, paste } from "../schemas/decode.js";
import { LIMITS } from "../schemas/limits.js";
import { accountOf } from "../views/message.js";

export const decodeRoutes: Routes = (api, { formats }) => {
  api.post(
    "/api/decode",
    {
      config: VIEWER,
      schema: {
        operationId: "decode",
        summary: "Explain pasted headers or messages. Nothing is stored",
        body: paste,
        response: { 200: decoded },
      },
    },
    ({ body: { text } }) => {
      const { messages: pasted, warning } = examineField(text, formats);
      const messages = pasted
        .slice(0, LIMITS.pastedMessages)
        .map((one) => accountOf(decodePasted(one, formats), one.view));
      return { messages, found: pasted.length, ...(warning !== null && { warning }) };
    },
  );
};

function examineField(text: string, formats: MessageFormats): Paste {
  try {
    return examinePaste(text, formats);
  } catch (error) {
    throw hasCode(error, "INVALID_INPUT") ? new Refusal("INVALID_INPUT", messageOf(error), "text") : error;
  }
}
