// Client for the JSON API. Requests are authenticated by the sign-in cookie.

export const root = document.documentElement.dataset.root;

/** `request` is a method and a path, such as "POST /api/labels". Throws the server's error message. */
export async function sendRequest(request, body, headers = {}) {
  const [method, path] = request.split(" ");
  if (body !== undefined && !(body instanceof FormData)) {
    body = JSON.stringify(body);
    headers = { ...headers, "Content-Type": "application/json" };
  }
  const response = await fetch(root + path, { method, headers, body }).catch(() => {
    throw new Error("The server is not responding. Try again in a moment.");
  });
  const payload = await response.json().catch(() => ({}));
  if (response.ok) return payload;
  // The server explains a revoked or expired token. Its other 401 messages are for programmers.
  const isSignedOut = response.headers.get("WWW-Authenticate") === "Bearer";
  const message = isSignedOut ? "You are no longer signed in." : payload.detail;
  const error = new Error(message ?? `The server returned HTTP ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

/**
 * Return the values of `form`. `name[]` collects a list, `data-json` parses the value as JSON,
 * and an empty field is omitted unless it has `data-allow-empty`.
 */
export function readFormValues(form) {
  const values = {};
  for (const field of form.elements) {
    if (!field.name || field.type === "file") continue;
    const name = field.name.replace(/\[\]$/, "");
    const isList = name !== field.name;
    if (isList) values[name] ??= [];
    if (["checkbox", "radio"].includes(field.type) && !field.checked) continue;
    const text = field.value.trim();
    if (!text && !("allowEmpty" in field.dataset)) continue;
    const value = "json" in field.dataset ? JSON.parse(text) : text;
    values[name] = isList ? values[name].concat(value) : value;
  }
  return values;
}
