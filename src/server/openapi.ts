import type { FastifyDynamicSwaggerOptions } from "@fastify/swagger";
import { jsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { type Access, SESSION_COOKIE } from "./gate.js";
import type { Parts } from "./parts.js";
import { apiError } from "./schemas/error.js";

/** Generates the OpenAPI document from the routes' own schemas, with `x-role` saying who may call each. */
export function openApiOptions({ version }: Parts): FastifyDynamicSwaggerOptions {
  return {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Lazaret", version },
      components: {
        securitySchemes: {
          token: { type: "http", scheme: "bearer" },
          session: { type: "apiKey", in: "cookie", name: SESSION_COOKIE },
        },
      },
    },
    transform(input) {
      const access: Access = input.route.config?.access ?? "operator";
      const [stream] = input.schema?.produces ?? [];
      const response = { ...(input.schema?.response as object), default: apiError };
      const security: Record<string, string[]>[] = access === "public" ? [] : [{ token: [] }, { session: [] }];
      const { schema, url } = jsonSchemaTransform({
        ...input,
        schema: { ...input.schema, response, security },
      });
      const streamed = stream && {
        200: { description: "Text", content: { [stream]: { schema: { type: "string" } } } },
      };
      const described = {
        ...schema,
        produces: undefined,
        response: { ...streamed, ...(schema.response as object) },
        "x-role": access,
      };
      return { url, schema: described };
    },
    transformObject: jsonSchemaTransformObject,
  };
}
