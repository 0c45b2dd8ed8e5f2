// The token is in no cookie, which a browser would send to every port of this host.
const key = "throng-token";

export const logIn = (token) => sessionStorage.setItem(key, token);
export const logOut = () => sessionStorage.removeItem(key);

// send returns a good response. It throws an Error with the server's message and, if it answered, its status.
export async function send(method, path, body, signal) {
  const token = sessionStorage.getItem(key);
  // A header holds bytes, one per character.
  const headers = token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
  let response;
  try {
    response = await fetch(`api/${path}`, { method, headers, body, signal });
  } catch {
    throw new Error("The server does not answer.");
  }
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw Object.assign(new Error(answer?.error ?? `The answer was ${response.status}.`), { status: response.status });
}

// call is send for a small exchange of JSON.
export async function call(method, path, body) {
  const json = body && new Blob([JSON.stringify(body)], { type: "application/json" });
  return (await send(method, path, json, AbortSignal.timeout(10000))).json();
}
