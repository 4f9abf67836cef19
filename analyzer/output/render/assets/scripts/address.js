// The reader's place. It stands after the # of the address, so that reload, Back and a pasted link
// work. Each entry of the browser's history also holds its scroll position.
const NARROWING = ["agent", "project", "model", "since", "until", "find"];
const REST_MS = 120;
let unwritten;
let restTimer;

export const valuesIn = (text) => Object.fromEntries(new URLSearchParams(text.replace(/^#/, "")));

export function queryOf(values) {
  const known = Object.entries(values).filter(([, value]) => value !== undefined && value !== "");
  return String(new URLSearchParams(known));
}

export const narrowingIn = (values) =>
  Object.fromEntries(NARROWING.map((name) => [name, values[name]]));

export const address = {
  read: () => ({ ...valuesIn(location.hash), ...unwritten?.values }),

  // Browsers limit how often the address may change, so a drag writes it only when it rests.
  keep(values) {
    unwritten = { hash: location.hash, values: { ...unwritten?.values, ...values } };
    clearTimeout(restTimer);
    restTimer = setTimeout(() => address.flush(), REST_MS);
  },

  flush() {
    // After Back, the address is another entry's before the page is told so.
    if (unwritten?.hash === location.hash) {
      history.replaceState({ ...history.state, y: scrollY }, "", `#${queryOf(address.read())}`);
    }
    address.forget();
  },

  forget() {
    clearTimeout(restTimer);
    unwritten = undefined;
  },

  // Starts a new entry, from which Back returns to the present one.
  push(values, state = {}) {
    address.keep({});
    address.flush();
    history.pushState(state, "", `#${queryOf(values)}`);
  },
};
