import { decodePasted, nothingToExplain, readPaste } from "../../message/pastes/paste.js";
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
      const pasted = readPaste(text);
      if (pasted.length === 0) throw new Refusal("INVALID_INPUT", nothingToExplain(text).message, "text");
      const messages = pasted.slice(0, LIMITS.pastedMessages).map((one) => accountOf(decodePasted(one), one.view));
      return { messages, found: pasted.length };
    },
  );
};
