import { root } from "./api.js";

SwaggerUIBundle({ url: `${root}/openapi.json`, dom_id: "#reference", validatorUrl: null });
