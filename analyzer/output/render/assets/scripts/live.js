// Keeps a page of `turnclock view` up to date with the logs.
import { isRunning, markStale, route } from "./router.js";
import { ask, main } from "./server.js";

const POLL_MS = 2000;

async function refresh() {
  // A hidden tab asks for nothing, and fresh content would take a chart away from a drag.
  if (document.hidden || main.querySelector(".band")) return;
  const stamp = await ask("stamp");
  // What a running agent is doing changes with the time, even while its log does not.
  if (stamp === main.dataset.stamp && !isRunning()) return;
  main.dataset.stamp = stamp;
  markStale();
  await route({ stay: true });
}

// `ask` has told the reader of any failure.
export function poll() {
  setTimeout(() => refresh().then(poll, poll), POLL_MS);
}
