// The screen and its state live in the address, so that Back works and a search can be sent on.

export function addressOf(screen, state = {}) {
  if (!Object.keys(state).length) return `#${screen}`;
  return `#${screen}/${encodeURIComponent(JSON.stringify(state))}`;
}

export function currentPlace() {
  const [, screen, encoded] = location.hash.match(/^#?([^/]*)\/?(.*)$/s);
  try {
    return { screen, state: encoded ? { ...JSON.parse(decodeURIComponent(encoded)) } : {} };
  } catch {
    throw new Error("This address is cut short or changed. Choose a screen above to start again.");
  }
}

/** Going to the present address shows it afresh. */
export function go(screen, state) {
  const before = location.hash;
  location.hash = addressOf(screen, state);
  if (location.hash === before) dispatchEvent(new Event("hashchange"));
}
