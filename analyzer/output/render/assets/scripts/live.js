// Keeps a page of `turnclock view` up to date with the logs.
import { isOutOfDate, markStale, route } from "./router.js";
import { ask, main } from "./server.js";

const POLL_MS = 2000;

async function refresh() {
  if (document.hidden) return;
  const stamp = await ask("stamp");
  if (stamp === main.dataset.stamp && !isOutOfDate()) return;
  main.dataset.stamp = stamp;
  markStale();
  await route({ stay: true });
}

// `ask` has told the reader of any failure.
export function poll() {
  setTimeout(() => refresh().then(poll, poll), POLL_MS);
}
