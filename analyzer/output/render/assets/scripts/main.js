// Starts the page.
import { listenToCharts } from "./charts.js";
import { byId } from "./dom.js";
import { listenToGroups } from "./groups.js";
import { poll } from "./live.js";
import { listenToChoices, narrow } from "./narrow.js";
import { listenToAddress, route, session } from "./router.js";
import { isServed, main } from "./server.js";
import { listenToTables } from "./tables.js";

const showNarrowed = () => route({ stay: true });
listenToAddress();
listenToGroups();
listenToTables();
listenToChoices(showNarrowed);
listenToCharts(isServed && ((changes) => narrow(changes, showNarrowed)));

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => session?.timeline.recolour());
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
  dataset.theme = isDark ? "light" : "dark";
  session?.timeline.recolour();
});

if (!location.hash && !history.state && main.dataset.opensAt) {
  history.replaceState(null, "", `#${main.dataset.opensAt}`);
}
route();
if (isServed) poll();
