// Shows the session that the address names. It comes from this file, or from `turnclock view`.
const POLL_MS = 2000;
const [main, home, opened] = [document.querySelector("main"), byId("home"), byId("opened")];
const homeTitle = document.title;
let session;
let left; // Where the reader left the first page: its scroll position and the link they followed.

function complain(text) { Object.assign(byId("problem"), { textContent: text ?? "", hidden: !text }); }

async function fetched(path) {
  const response = await fetch(`${path}${location.search}`).catch(() => {
    throw new Error("turnclock view has stopped. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

const parsed = (html) => element("template", { innerHTML: html }).content;

async function contentOf(key) {
  if (main.dataset.stamp) return parsed(await fetched(`session/${encodeURIComponent(key)}`));
  const embedded = byId(`session-${key}`);
  if (embedded) return embedded.content.cloneNode(true);
  const entry = [...document.querySelectorAll("#left-out li")].find((item) => item.dataset.key === key);
  return element("p", {}, entry
    ? `This timeline did not fit in the file. To open it, run turnclock view or turnclock report on ${entry.lastChild.textContent}`
    : "This page has no such session.");
}

async function route({ again = false } = {}) {
  place.forget();
  const wanted = place.read();
  const own = home.querySelector("article").dataset.key;
  const isHome = Boolean(own) || !wanted.s;
  if (!isHome && (again || opened.dataset.key !== wanted.s)) {
    const content = await contentOf(wanted.s);
    if (place.read().s !== wanted.s) return;
    if (again) copyTableChoices(opened, content);
    opened.replaceChildren(content);
    opened.dataset.key = wanted.s;
  }
  const hasMoved = home.hidden === isHome;
  if (hasMoved && !isHome) left = { y: scrollY, link: document.activeElement };
  [home.hidden, opened.hidden, byId("up").hidden] = [!isHome, isHome, isHome];
  const article = (isHome ? home : opened).querySelector("article");
  document.title = isHome ? homeTitle : `${article?.querySelector("h1").textContent ?? "Session"} · turnclock`;
  fitTables();
  if (session?.article !== article) session = article?.querySelector(".spans") ? new Session(article) : undefined;
  const span = session?.restore(wanted);
  if (again) return;
  if (hasMoved && isHome) {
    left?.link.focus({ preventScroll: true });
    scrollTo(0, left?.y ?? 0);
  } else if (hasMoved) {
    scrollTo(0, 0);
    article?.querySelector("h1").focus();
  }
  if (span && session.data.hasTimes) {
    byId("timeline").scrollIntoView({ block: "nearest" });
    byId("lanes").focus({ preventScroll: true });
  }
}

async function refresh() {
  const stamp = document.hidden ? main.dataset.stamp : await fetched("stamp");
  complain();
  // Fresh data waits while the reader types or drags, since it replaces what they hold.
  if (stamp === main.dataset.stamp || document.activeElement.matches("input[type=search]") || main.querySelector(":active")) return;
  const content = parsed(await fetched("home"));
  main.dataset.stamp = stamp;
  copyTableChoices(home, content);
  home.replaceChildren(content);
  place.flush();
  await route({ again: true });
}

const follow = () => route().then(() => complain(), (error) => complain(error.message));
const poll = () => setTimeout(() => refresh().catch((error) => complain(error.message)).then(poll), POLL_MS);

history.scrollRestoration = "manual";
document.addEventListener("click", () => place.flush(), true);
// A finished key press or click is written at once, so that a reload right after it keeps it.
for (const finished of ["keyup", "click"]) document.addEventListener(finished, () => place.flush());
addEventListener("hashchange", follow);
if (!location.hash && main.dataset.opensAt) history.replaceState(null, "", `#${main.dataset.opensAt}`);
follow();
if (main.dataset.stamp) poll();

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => session?.timeline.recolour());
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  dataset.theme = (dataset.theme ? dataset.theme === "dark" : prefersDark.matches) ? "light" : "dark";
  session?.timeline.recolour();
});
