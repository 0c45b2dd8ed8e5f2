// The token is in no cookie, which a browser would send to every port of this host.
const key = "throng-token";

export const logIn = (token) => sessionStorage.setItem(key, token);
export const logOut = () => sessionStorage.removeItem(key);

// call throws an Error with the server's message and, if it answered, its status.
export async function call(method, path, body) {
  const token = sessionStorage.getItem(key);
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, one per character.
  if (token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  let response;
  try {
    response = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(10000) });
  } catch {
    throw new Error("The server does not answer.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw Object.assign(new Error(answer?.error ?? `The answer was ${response.status}.`), { status: response.status });
}
