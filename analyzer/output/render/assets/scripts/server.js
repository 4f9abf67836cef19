// Asking `turnclock view`, and telling the reader when that fails.
import { queryOf, valuesIn } from "./address.js";
import { byId } from "./dom.js";

export const main = document.querySelector("main");
export const isServed = "stamp" in main.dataset;
let lastHeard = new Date();
let hasStopped = false;
let pageName = "";

export function namePage(name = pageName) {
  pageName = name;
  document.title = `${hasStopped ? "Stopped · " : ""}${name} · turnclock`;
}

function noteContact(isAlive) {
  if (isAlive) lastHeard = new Date();
  if (hasStopped !== isAlive) return;
  hasStopped = !isAlive;
  const time = lastHeard.toLocaleTimeString([], { timeStyle: "short" });
  byId("problem").textContent =
    `turnclock view has stopped, so this page shows the logs as they were at ${time}. ` +
    "Start it again, and open the address that it prints.";
  byId("problem").hidden = isAlive;
  namePage();
}

// A server that was started again on the same port has another token, and refuses this page.
export async function ask(path, values = {}) {
  const query = queryOf({ ...values, token: valuesIn(location.search).token });
  const response = await fetch(`${path}?${query}`).catch(() => undefined);
  const isAlive = response !== undefined && response.status !== 403;
  noteContact(isAlive);
  if (!isAlive) throw new Error("This cannot be shown, because turnclock view has stopped.");
  if (!response.ok) throw new Error(await response.text());
  return response.headers.get("Content-Type").includes("json") ? response.json() : response.text();
}
