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
  if (location.hash !== before) return;
  history.replaceState(null, "");
  dispatchEvent(new Event("hashchange"));
}

/** Notes what the present screen has come to show, with no step for Back. */
export function amend(changes) {
  const { screen, state } = currentPlace();
  history.replaceState(history.state, "", addressOf(screen, { ...state, ...changes }));
}

/** A key for the present step of the browser's history. It is the same after Back, or a reload. */
export function currentStep() {
  if (!history.state) history.replaceState(`step ${Date.now()} ${Math.random()}`, "");
  return history.state;
}
