import { hasCode, messageOf } from "../../errors.js";
import { decodePasted, examinePaste, type Paste } from "../../message/pastes/paste.js";
import { Refusal } from "../refusal.js";
import { type Routes, VIEWER } from "../route.js";
import { decoded, paste } from "../schemas/decode.js";
import { LIMITS } from "../schemas/limits.js";
import { accountOf } from "../views/message.js";

export const decodeRoutes: Routes = (api) => {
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
      const { messages: pasted, warning } = examineField(text);
      const messages = pasted.slice(0, LIMITS.pastedMessages).map((one) => accountOf(decodePasted(one), one.view));
      return { messages, found: pasted.length, ...(warning !== null && { warning }) };
    },
  );
};

function examineField(text: string): Paste {
  try {
    return examinePaste(text);
  } catch (error) {
    throw hasCode(error, "INVALID_INPUT") ? new Refusal("INVALID_INPUT", messageOf(error), "text") : error;
  }
}
