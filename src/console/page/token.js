// The token that the socket demands. Unlike a cookie, the browser's storage is kept apart by port.

const KEY = "token";
const given = new URLSearchParams(location.search).get(KEY);

try {
  if (given) localStorage.setItem(KEY, given);
  history.replaceState(null, "", location.pathname + location.hash);
} catch {
  // In a browser that keeps nothing, the token stays in the address.
}

/** The newest that any tab was given, so that all follow a console that has started again. */
export function token() {
  try {
    return localStorage.getItem(KEY) ?? given ?? "";
  } catch {
    return given ?? "";
  }
}
